package stages

import "testing"

// BenchmarkDrain gives samples a second for typical pipelines, with nothing to feed.
func BenchmarkDrain(b *testing.B) {
	generated := func(fields string) string { return "{generate: {count: 4096, fields: {" + fields + "}}}" }
	const (
		digit = "image: {shape: [28, 28], dtype: uint8, fill: {integers: 256}}, label: {dtype: uint8, fill: zeros}"
		page  = "{shape: [512, 512, 1], dtype: uint8, fill: {integers: 256}}"
		photo = "image: {shape: [375, 500, 3], dtype: uint8, fill: {integers: 256}}"
		few   = "take: 16, cache, shuffle, repeat, "
	)
	for _, c := range []struct{ name, source, stages string }{
		{"large", generated("x: {shape: [400, 800], fill: index}"), "repeat, map: identity, batch: 16, prefetch: 4"},
		{"small", generated(digit), "cache, shuffle, repeat, map: [reshape: [28, 28, 1], rescale: 1/255], batch: 128, prefetch"},
		{"segmentation", generated("image: " + page + ", mask: " + page), few + `map: [
			rescale: {scale: 2/255, offset: -1}, rescale: {scale: 1/255, field: mask}, resize: {size: 388, field: [image, mask]},
			threshold: {at: 0.5, field: mask}, crop_or_pad: {size: 572, field: [image, mask]},
			random_flip: {vertical: true, field: [image, mask]}, random_zoom: {margin: 0.3, field: [image, mask]},
			random_brightness: 0.2, clip: {min: -1, max: 1}, crop_or_pad: {size: 388, field: mask}, one_hot: {classes: 2, field: mask}
			], batch: 4, prefetch`},
		{"classification", generated(photo), few + `map: [
			random_resized_crop: 224, random_flip, normalize: {mean: [124, 116, 104], std: [58, 57, 57]}], batch: 32, prefetch`},
		{"warp", generated("image: " + page + ", mask: " + page), few + `map: [
			random_rotate: {degrees: 30, field: [image, mask]}, random_elastic: {sigma: 10, field: [image, mask]}], batch: 4, prefetch`},
		{"colour", generated(photo), few + "map: [random_brightness: 0.2, random_contrast: {lower: 0.5, upper: 2}], batch: 4, prefetch"},
		{"antialias", generated(photo), few + "map: [resize: {size: 224, antialias: true}], batch: 4, prefetch"},
	} {
		b.Run(c.name, func(b *testing.B) {
			d := dataset(b, c.source, c.stages, true)
			it := open(b, d, Options{})
			readPass(b, it, 8)
			for b.Loop() {
				if _, err := it.Next(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*d.BatchSize())/b.Elapsed().Seconds(), "samples/s")
		})
	}
}
