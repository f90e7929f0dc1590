package flags

import (
	"github.com/bellows-autoscaler/bellows/internal/plan"
	"github.com/bellows-autoscaler/bellows/internal/plan/headroom"
)

func spareRoom(into *[]plan.Headroom) value {
	return value{form: "AMOUNT,...", repeats: true, set: func(text string) error {
		all, err := headroom.Append(*into, text)
		if err == nil {
			*into = all
		}
		return err
	}}
}
