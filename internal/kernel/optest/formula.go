package optest

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// Input is the formula that gives input i.
func Input(i int) program.Formula { return program.Formula{{Code: program.Load, Args: [3]int{i}}} }

// Call is the formula that applies an opcode to the results of others. It computes equal terms once.
func Call(code program.Opcode, args ...program.Formula) program.Formula {
	var joined program.Formula
	result := program.Term{Code: code}
	for i, arg := range args {
		moved := make([]int, len(arg))
		for j, term := range arg {
			for k := range term.Code.Arity() {
				term.Args[k] = moved[term.Args[k]]
			}
			if moved[j] = slices.Index(joined, term); moved[j] < 0 {
				moved[j], joined = len(joined), append(joined, term)
			}
		}
		result.Args[i] = moved[len(arg)-1]
	}
	return append(joined, result)
}
