package standin_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/nvrtc"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/internal/tensor"
)

// The corpus is CUDA C++ whose answers are computed in Go. NVRTC chooses its instructions and orders their operands,
// so the interpreter cannot pass by sharing a mistake with the generator of kernels.

// A corpusKernel takes three arrays and fills a fourth, each with a value for each thread.
type corpusKernel struct {
	name, source string
	capability   int // the least that it needs
	check        func(c *card, kernel driver.Function) error
}

const (
	corpusBlocks, corpusThreads = 32, 128
	corpusSize                  = corpusBlocks * corpusThreads
)

func TestRunsWhatNVRTCCompiles(t *testing.T) {
	compiler := must(nvrtc.Load(pieces.NVRTC.Need(t)))
	include := "--include-path=" + pieces.Headers.Need(t, pieces.Target, "include")
	c := open(t)
	for _, capability := range []int{70, 80} {
		var source strings.Builder
		source.Write(must(os.ReadFile("testdata/corpus.cu")))
		var kernels []corpusKernel
		for _, k := range corpus() {
			if k.capability <= capability {
				fmt.Fprintf(&source, "KERNEL(k%d, %s)\n", len(kernels), k.source)
				kernels = append(kernels, k)
			}
		}
		ptx, err := compiler.Compile("corpus.cu", map[string]string{"corpus.cu": source.String()}, capability, include)
		if err != nil {
			t.Fatal(err)
		}
		module := must(c.LoadModule(ptx))
		for i, k := range kernels {
			if err := k.check(c, must(c.Function(module, fmt.Sprint("k", i)))); err != nil {
				t.Errorf("%s, for sm_%d: %v", k.name, capability, err)
			}
		}
		c.want(c.UnloadModule(module), "")
	}
	proved := regexp.MustCompile(`(?s)R"\((.*)\)"`).FindSubmatch(must(os.ReadFile("src/proved.h")))[1]
	for form := range strings.FieldsSeq(string(proved)) {
		if c.standin.Count("form."+form) == 0 {
			t.Errorf("src/proved.h lists %s, which the corpus does not use", form)
		}
	}
}

type number interface {
	int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64 | float32 | float64
}

func bytesOf[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

// inputs gives three arrays. They start with every combination of 12 awkward values, and go on at random.
func inputs[T number]() (arrays [3][]T) {
	awkward := awkwardValues[T]()
	random := rand.New(rand.NewPCG(1, 2))
	stride := 1
	for n := range arrays {
		arrays[n] = make([]T, corpusSize)
		for i := range arrays[n] {
			switch {
			case i < len(awkward)*len(awkward)*len(awkward):
				arrays[n][i] = awkward[i/stride%len(awkward)]
			case isFloat[T]():
				arrays[n][i] = T(math.Ldexp(random.NormFloat64(), random.IntN(9)*(random.IntN(9)-4)))
			default:
				arrays[n][i] = T(int64(random.Uint64()) >> (random.IntN(8) * 8))
			}
		}
		stride *= len(awkward)
	}
	return arrays
}

func isFloat[T number]() bool { return T(1)/T(2) != 0 }

func awkwardValues[T number]() (values []T) {
	if isFloat[T]() {
		// The last two are ties for bfloat16 and float16.
		for _, x := range []float64{0, math.Copysign(0, -1), 1, -2.5, 1.5, 1e-40, -3e38, math.Inf(1), math.Inf(-1), math.NaN(), 1 + 0x1p-8, 1 + 0x3p-11} {
			values = append(values, T(x))
		}
		return values
	}
	top := int64(1) << (8*unsafe.Sizeof(T(0)) - 1)
	for _, n := range []int64{0, 1, -1, 2, 7, 31, 32, 33, 64, -100, top, top - 1} {
		values = append(values, T(n))
	}
	return values
}

// kernelOf makes a kernel of a C++ expression. It may use the thread's values a, b and c, its index i, and the whole
// array as. The judge is given all the inputs and results.
func kernelOf[In, Out number](expression string, judge func(in [3][]In, got []Out) error) corpusKernel {
	source := fmt.Sprintf("%T, %T, %s", In(0), Out(0), expression)
	return corpusKernel{name: source, source: source, check: func(c *card, kernel driver.Function) error {
		in, got := inputs[In](), make([]Out, corpusSize)
		var addresses []uintptr
		for _, array := range [][]byte{bytesOf(in[0]), bytesOf(in[1]), bytesOf(in[2]), bytesOf(got)} {
			addresses = append(addresses, c.alloc(len(array)))
			c.want(c.Upload(c.stream, addresses[len(addresses)-1], array), "")
		}
		if err := errors.Join(c.run(kernel, corpusBlocks, corpusThreads, addresses...), c.Download(c.stream, bytesOf(got), addresses[3])); err != nil {
			c.t.Fatalf("%s: %v", source, err)
		}
		return judge(in, got)
	}}
}

// same tells the two zeros apart, but not one NaN from another.
func same[T number](x, y T) bool {
	if math.IsNaN(float64(x)) {
		return math.IsNaN(float64(y))
	}
	return x == y && math.Signbit(float64(x)) == math.Signbit(float64(y))
}

// across is a kernel in which a thread's answer may depend on other threads' values.
func across[In, Out number](expression string, answer func(in [3][]In, i int) Out) corpusKernel {
	return kernelOf(expression, func(in [3][]In, got []Out) error {
		for i := range got {
			if want := answer(in, i); !same(got[i], want) {
				return fmt.Errorf("thread %d, with %v, %v and %v, gave %v, want %v", i, in[0][i], in[1][i], in[2][i], got[i], want)
			}
		}
		return nil
	})
}

func ternary[In, Out number](expression string, answer func(a, b, c In) Out) corpusKernel {
	return across(expression, func(in [3][]In, i int) Out { return answer(in[0][i], in[1][i], in[2][i]) })
}

func binary[In, Out number](expression string, answer func(a, b In) Out) corpusKernel {
	return ternary(expression, func(a, b, _ In) Out { return answer(a, b) })
}

func unary[In, Out number](expression string, answer func(a In) Out) corpusKernel {
	return ternary(expression, func(a, _, _ In) Out { return answer(a) })
}

func test[In number](expression string, answer func(a, b In) bool) corpusKernel {
	return binary("("+expression+") ? 3 : 5", func(a, b In) int32 { return choose[int32](answer(a, b), 3, 5) })
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func (k corpusKernel) from(capability int) corpusKernel {
	k.capability = capability
	return k
}

// approximate wants results within the bound that the PTX ISA gives, and some that use more than half of it.
// Where an input is zero, infinite or NaN, they must be exact.
func approximate(expression string, exact func(a, b float64) float64, bound func(a, exact float64) float64) corpusKernel {
	return kernelOf(expression, func(in [3][]float32, results []float32) error {
		worst := 0.0
		for i, got := range results {
			a, b := float64(in[0][i]), float64(in[1][i])
			want := exact(a, b)
			if same(got, float32(want)) {
				continue
			}
			share := math.Abs(float64(got)-want) / bound(a, want)
			if a == 0 || math.IsInf(a, 0) || !(share <= 1) {
				return fmt.Errorf("%v and %v gave %v, want %v", a, b, got, want)
			}
			worst = max(worst, share)
		}
		if worst <= 0.5 {
			return fmt.Errorf("it errs by only %.2f of its bound", worst)
		}
		return nil
	})
}

func ulps(count float64) func(a, exact float64) float64 {
	return func(_, exact float64) float64 { return count * math.Ldexp(1, max(math.Ilogb(exact), -126)-23) }
}

func relative(power float64) func(a, exact float64) float64 {
	return func(_, exact float64) float64 { return math.Abs(exact) * math.Exp2(power) }
}

// half rounds as a card does, which has one NaN.
func half(round func(float32) uint16, x float32) uint32 {
	return choose(math.IsNaN(float64(x)), 0x7fff, uint32(round(x)))
}

func float16(x float32) uint32  { return half(tensor.ToFloat16, x) }
func bfloat16(x float32) uint32 { return half(tensor.ToBFloat16, x) }
