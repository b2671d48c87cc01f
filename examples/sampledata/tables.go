package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
)

// writeHouses writes houses with their prices, and a few without. A price has noise with a standard deviation of
// 10,000, so no model's mean absolute error can be much below 8,000.
func writeHouses(dir string, rng *rand.Rand) error {
	districts := []struct {
		name         string
		pricePerArea int
	}{{"centre", 4000}, {"harbour", 3200}, {"suburb", 2400}}
	house := func() (cells string, price float64) {
		area, age, district := 40+rng.IntN(120), rng.IntN(60), districts[rng.IntN(len(districts))]
		rooms := 1 + area/40 + rng.IntN(2)
		ageCell := strconv.Itoa(age)
		if rng.IntN(20) == 0 {
			ageCell = ""
		}
		cells = fmt.Sprintf("%d,%d,%s,%s", area, rooms, ageCell, district.name)
		return cells, float64(area*district.pricePerArea+5000*rooms-800*age) + 10_000*rng.NormFloat64()
	}

	sold := []byte("area,rooms,age,district,price\n")
	for range 2000 {
		cells, price := house()
		sold = fmt.Appendf(sold, "%s,%.0f\n", cells, price)
	}
	if err := writeFile(dir, "houses.csv", sold); err != nil {
		return err
	}
	forSale := []byte("area,rooms,age,district\n")
	for range 3 {
		cells, _ := house()
		forSale = fmt.Appendln(forSale, cells)
	}
	return writeFile(dir, "for-sale.csv", forSale)
}

// writeCustomers writes the table that table.yaml reads. Customers tend to leave if they pay much for the basic plan.
func writeCustomers(dir string, rng *rand.Rand) error {
	oneOf := func(cells ...string) string { return cells[rng.IntN(len(cells))] }
	table := []byte("age,monthly_fee,months,plan,region,left\n")
	for range 2000 {
		fee, plan, left := 20+60*rng.Float64(), oneOf("basic", "family"), "no"
		if plan == "basic" && fee+5*rng.NormFloat64() > 45 {
			left = "yes"
		}
		table = fmt.Appendf(table, "%d,%.2f,%d,%s,%s,%s\n", 18+rng.IntN(60), fee, rng.IntN(36), plan, oneOf("North", "South", ""), left)
	}
	return writeFile(dir, "customers.csv", table)
}

// writeLoad writes hourly readings of a power load, which follows the time of day and the weather.
func writeLoad(dir string, r *rand.Rand) error {
	text, weather := []byte("hour,load,temperature\n"), 0.0
	for hour := range 4000 {
		day := 2 * math.Pi * float64(hour) / 24
		weather = 0.99*weather + 0.5*r.NormFloat64()
		temperature := 12 + weather - 4*math.Cos(day)
		text = fmt.Appendf(text, "%d,%.0f,%.1f\n", hour, 900-120*math.Cos(day)-60*math.Sin(2*day)-15*weather+15*r.NormFloat64(), temperature)
	}
	return writeFile(dir, "load.csv", text)
}
