package torch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// The opcodes that Python writes, from protocol 2 on, for dictionaries of tensors, numbers and text.
// A number in a name is the bytes of the opcode's argument, or of the length of that.
const (
	opProtocol, opFrame, opStop, opMark                      = 0x80, 0x95, '.', '('
	opNone, opTrue, opFalse, opFloat                         = 'N', 0x88, 0x89, 'G'
	opUint1, opUint2, opInt4, opLong1                        = 'K', 'M', 'J', 0x8a
	opUnicode1, opUnicode4, opString1, opString4             = 0x8c, 'X', 'U', 'T'
	opEmptyTuple, opSingle, opPair, opTriple, opTuple        = ')', 0x85, 0x86, 0x87, 't'
	opEmptyList, opAppend, opAppends                         = ']', 'a', 'e'
	opEmptyDict, opSetItem, opSetItems                       = '}', 's', 'u'
	opPut1, opPut4, opMemoize, opGet1, opGet4                = 'q', 'r', 0x94, 'h', 'j'
	opGlobal, opStackGlobal, opReduce, opBuild, opPersistent = 'c', 0x93, 'R', 'b', 'Q'
)

// maxPickle bounds the memory that a damaged file can ask for. A tensor takes about 200 bytes of it.
const maxPickle = 32 << 20

var (
	errDamaged = errors.New("the file's pickle is damaged")
	errCut     = errors.New("the file is cut off; copy or download it again")
)

func explainEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}

// unpickler is pickle's stack machine. After its first error, all its methods give zeros.
//
// It stands in for nlpodyssey/gopickle, which allocates any length that a file claims, and so dies on a damaged one.
type unpickler struct {
	r        *bufio.Reader
	consumed int64
	err      error

	stack        []any
	marks        []int // heights of the stack
	memo         map[uint64]any
	storageTypes map[string]tensor.DType // by key
}

func newUnpickler(r *bufio.Reader) *unpickler {
	return &unpickler{r: r, storageTypes: map[string]tensor.DType{}}
}

// load reads one pickle.
func (u *unpickler) load() (any, error) {
	u.stack, u.marks, u.memo = nil, nil, map[uint64]any{}
	for u.err == nil {
		opcode := byte(u.number(1))
		if opcode == opStop {
			return u.pop(1)[0], u.err
		}
		u.execute(opcode)
	}
	return nil, u.err
}

func (u *unpickler) execute(opcode byte) {
	switch opcode {
	case opProtocol:
		u.read(1)
	case opFrame:
		u.read(8)
	case opMark:
		u.marks = append(u.marks, len(u.stack))

	case opNone:
		u.push(nil)
	case opTrue, opFalse:
		u.push(opcode == opTrue)
	case opFloat: // No tensor depends on one.
		u.read(8)
		u.push(nil)
	case opUint1:
		u.push(int64(u.number(1)))
	case opUint2:
		u.push(int64(u.number(2)))
	case opInt4:
		u.push(int64(int32(u.number(4))))
	case opLong1:
		u.push(long(u.read(u.number(1))))
	case opUnicode1, opString1:
		u.push(string(u.read(u.number(1))))
	case opUnicode4, opString4:
		u.push(string(u.read(u.number(4))))

	case opEmptyTuple:
		u.push(tuple{})
	case opSingle, opPair, opTriple:
		u.push(u.pop(int(opcode-opSingle) + 1))
	case opTuple:
		u.push(u.popToMark())
	case opEmptyList:
		u.push(new(list))
	case opAppend:
		u.extend(u.pop(1))
	case opAppends:
		u.extend(u.popToMark())
	case opEmptyDict:
		u.push(newDict())
	case opSetItem:
		u.update(u.pop(2))
	case opSetItems:
		u.update(u.popToMark())

	case opPut1:
		u.memo[u.number(1)] = u.top()
	case opPut4:
		u.memo[u.number(4)] = u.top()
	case opMemoize:
		u.memo[uint64(len(u.memo))] = u.top()
	case opGet1:
		u.recall(u.number(1))
	case opGet4:
		u.recall(u.number(4))

	case opGlobal:
		u.pushResult(lookUp(u.line(), u.line()))
	case opStackGlobal:
		names := u.pop(2)
		u.pushResult(lookUp(as[string](u, names[0]), as[string](u, names[1])))
	case opReduce:
		call := u.pop(2)
		if f := functions[as[global](u, call[0])]; f != nil {
			u.pushResult(f(as[tuple](u, call[1])))
		} else {
			u.fail(errDamaged)
		}
	case opBuild: // This sets attributes, and a state dict's only one holds its modules' versions.
		u.pop(1)
		as[*dict](u, u.top())
	case opPersistent:
		s, err := newStorage(as[tuple](u, u.pop(1)[0]))
		u.storageTypes[s.key] = s.dtype
		u.pushResult(s, err)

	default:
		u.fail(fmt.Errorf("the file holds more than tensors (its pickle has the opcode %#x); save it with torch.save(model.state_dict(), path)", opcode))
	}
}

func (u *unpickler) fail(err error) {
	if u.err == nil {
		u.err = explainEOF(err)
	}
}

func (u *unpickler) read(n uint64) []byte {
	if u.consumed += int64(n); u.consumed > maxPickle {
		u.fail(errDamaged)
	}
	if u.err != nil {
		return nil
	}
	data := make([]byte, n)
	_, err := io.ReadFull(u.r, data)
	u.fail(err)
	return data
}

// number reads an unsigned, little-endian number.
func (u *unpickler) number(width uint64) uint64 {
	var padded [8]byte
	copy(padded[:], u.read(width))
	return binary.LittleEndian.Uint64(padded[:])
}

func (u *unpickler) line() string {
	text, err := u.r.ReadSlice('\n')
	u.consumed += int64(len(text))
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errDamaged
	}
	u.fail(err)
	return string(bytes.TrimSuffix(text, []byte("\n")))
}

// long gives a little-endian number in two's complement, or nil if it is too large to be a size.
func long(digits []byte) any {
	if len(digits) > 8 {
		return nil
	}
	var padded [8]byte
	copy(padded[8-len(digits):], digits)
	return int64(binary.LittleEndian.Uint64(padded[:])) >> (64 - 8*len(digits))
}

func (u *unpickler) push(value any) { u.stack = append(u.stack, value) }

func (u *unpickler) pushResult(value any, err error) {
	u.fail(err)
	u.push(value)
}

func (u *unpickler) pop(n int) tuple {
	if n < 0 || n > len(u.stack) {
		u.fail(errDamaged)
		return make(tuple, max(n, 0))
	}
	values := slices.Clone(u.stack[len(u.stack)-n:])
	u.stack = u.stack[:len(u.stack)-n]
	return values
}

func (u *unpickler) popToMark() tuple {
	last := len(u.marks) - 1
	if last < 0 {
		u.fail(errDamaged)
		return nil
	}
	height := u.marks[last]
	u.marks = u.marks[:last]
	return u.pop(len(u.stack) - height)
}

func (u *unpickler) top() any {
	value := u.pop(1)[0]
	u.push(value)
	return value
}

func (u *unpickler) recall(key uint64) {
	value, ok := u.memo[key]
	if !ok {
		u.fail(errDamaged)
	}
	u.push(value)
}

func (u *unpickler) extend(items tuple) {
	if l := as[*list](u, u.top()); l != nil {
		l.items = append(l.items, items...)
	}
}

func (u *unpickler) update(pairs tuple) {
	if d := as[*dict](u, u.top()); d != nil {
		u.fail(d.set(pairs))
	}
}

// as gives a value that must have a type.
func as[T any](u *unpickler, value any) T {
	typed, ok := value.(T)
	if !ok {
		u.fail(errDamaged)
	}
	return typed
}
