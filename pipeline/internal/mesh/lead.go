package mesh

import (
	"context"
	"encoding/json"

	"github.com/pipe/pipe/pipeline/internal/step"
)

// Only rank 0 predicts and reports, but with a partition it needs the other ranks' parts. So it tells them each thing that it
// does with those, and they do their share.

// order is one such thing. The zero order ends a phase, or else the whole.
type order struct {
	Read, Write      string           // an entry; the bytes of a Write follow
	Phase, PreviewOf string           // whose rounds follow
	Round            *step.BatchShape // in which the other ranks are idle
}

// SpansRanks reports whether some State is spread over several ranks. They must then all read it together, unless rank 0 leads.
func (m *Mesh) SpansRanks() bool { return m.settings.Partitions() && m.options.World.Size > 1 }

// Lead lets rank 0 go on by itself. Every rank must then call Follow.
func (m *Mesh) Lead() { m.leading = m.SpansRanks() && m.options.World.Rank == 0 }

func (m *Mesh) announce(o order) error {
	text, _ := json.Marshal(o) // Strings and numbers always encode.
	_, err := m.options.World.Share(string(text))
	return err
}

func (m *Mesh) hear() (o order, err error) {
	text, err := m.options.World.Share("")
	if err == nil {
		err = json.Unmarshal([]byte(text), &o)
	}
	return o, err
}

// Follow serves rank 0 for as long as it leads. Rank 0 itself calls it to stop leading.
func (m *Mesh) Follow(ctx context.Context) error {
	if !m.SpansRanks() {
		return nil
	}
	if m.leading = false; m.options.World.Rank == 0 {
		return m.announce(order{})
	}
	for {
		o, err := m.hear()
		switch {
		case err != nil || o == order{}:
			return err
		case o.Read != "":
			_, err = m.Read(m.programs.State.Find(o.Read))
		case o.Write != "":
			var data string
			if data, err = m.options.World.Share(""); err == nil {
				err = m.Write(m.programs.State.Find(o.Write), []byte(data))
			}
		case o.PreviewOf != "":
			err = m.idle(ctx, m.programs.Preview(m.programs.Phase(o.PreviewOf)))
		default:
			err = m.idle(ctx, m.programs.Phase(o.Phase))
		}
		if err != nil {
			return err
		}
	}
}

// idle takes part in each round that rank 0 announces.
func (m *Mesh) idle(ctx context.Context, phase *step.Phase) error {
	return m.withWorkers(context.WithoutCancel(ctx), func(ctx context.Context, first [][]*stageWorker) error {
		d := &dealer{mesh: m, phase: phase, first: first}
		for {
			o, err := m.hear()
			if err != nil || o.Round == nil {
				return err
			}
			if err := d.startRound(ctx, *o.Round); err != nil {
				return err
			}
			if err := d.endRound(ctx); err != nil {
				return err
			}
		}
	})
}
