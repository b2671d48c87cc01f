package report

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/sheet"
)

// maxSide is the longest side that a picture is drawn from. Drawing takes many times an image's own memory.
const maxSide = 400

// framing turns a sample's input, and whatever lies over it, into small images.
type framing struct {
	size    tensor.Shape // of the input
	section sheet.Section
}

// frame shows a volume by the slices that hold most of a mask, which may have no data.
func frame(input, mask tensor.Tensor) framing {
	f := framing{size: input.Shape}
	if f.isVolume() {
		f.section = sheet.SectionThrough(mask, f.size)
	}
	return f
}

func (f framing) isVolume() bool { return len(f.size) == 4 }

// image gives a copy.
func (f framing) image(t tensor.Tensor) tensor.Tensor {
	step := (slices.Max(f.size[:max(len(f.size)-1, 2)])-1)/maxSide + 1
	if f.isVolume() {
		t = f.section.Slices(t, f.size)
	}
	return subsample(t, step)
}

func (f framing) cell(caption string, image tensor.Tensor) sheet.Sample {
	return sheet.Sample{Fields: []sheet.Field{{Name: "image", Tensor: f.image(image)}}, Caption: caption, Slices: f.isVolume()}
}

// masked lays class numbers over the input, in grey.
func (f framing) masked(caption string, input, classes tensor.Tensor) sheet.Sample {
	s := f.cell(caption, input)
	s.Fields = []sheet.Field{{Name: "image", Tensor: grey(s.Fields[0].Tensor)}, {Name: "mask", Tensor: f.image(classes)}}
	return s
}

// drawSheets draws a sheet for each title, from the cell that each case has for it.
func drawSheets(cases [][]sheet.Sample, titles ...string) (pictures []Picture, err error) {
	for i := 0; i < len(titles) && len(cases) > 0; i++ {
		picture, cells := Picture{Title: titles[i]}, make([]sheet.Sample, len(cases))
		for j, own := range cases {
			cells[j] = own[i]
		}
		if picture.Image, err = sheet.Draw(cells); err != nil {
			return nil, err
		}
		pictures = append(pictures, picture)
	}
	return pictures, nil
}

// grey adds up the channels of an image, so that every colour in its picture is a mask's.
func grey(image tensor.Tensor) tensor.Tensor {
	sums := tensor.New(tensor.Float32, image.Shape[:2]...)
	for i, value := range image.As(tensor.Float32).Float32s() {
		sums.Float32s()[i/image.Shape[2:].Size()] += value
	}
	return sums
}

// subsample keeps one row and column in every step.
func subsample(image tensor.Tensor, step int) tensor.Tensor {
	kept := tensor.New(image.DType, image.Shape.With(0, (image.Shape[0]-1)/step+1).With(1, (image.Shape[1]-1)/step+1)...)
	for y := range kept.Shape[0] {
		from, to := image.Row(y*step), kept.Row(y)
		for x := range kept.Shape[1] {
			copy(to.Row(x).Data, from.Row(x*step).Data)
		}
	}
	return kept
}
