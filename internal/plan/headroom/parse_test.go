package headroom

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/internal/plan"
)

func describe(h plan.Headroom) string {
	var selector []string
	for _, r := range h.Selector {
		selector = append(selector, fmt.Sprint(r.Key, " ", r.Operator, r.Values))
	}
	return fmt.Sprintf("%s %g%% %d×%v %v %v %v", h.Name, h.Percent, h.Replicas, h.Requests, selector, h.Tolerates, h.During)
}

func TestWhatPeopleTypeIsRead(t *testing.T) {
	for written, want := range map[string]string{
		"15%":                                "1 15% 0×{0 0 0 0 []} [] [] []",
		"\ufeff 7.5 % ,\r\n":                 "1 7.5% 0×{0 0 0 0 []} [] [] []",
		"replicas=4,cpu=2,memory=4Gi":        "1 0% 4×{2000 4294967296 0 1 []} [] [] []",
		"Replicas = 4, CPU=.5":               "1 0% 4×{500 0 0 1 []} [] [] []",
		"nvidia.com/gpu=8,toleration=a/b":    "1 0% 1×{0 0 0 1 [{nvidia.com/gpu 8}]} [] [a/b] []",
		"name=web,selector=z in (a, b),10%":  "web 10% 0×{0 0 0 0 []} [z In[a b]] [] []",
		"5%,selector=pool=web,selector=!gpu": "1 5% 0×{0 0 0 0 []} [pool In[web] gpu DoesNotExist[]] [] []",
		"during=Mon,Wed 08:00-09:00 Europe/Berlin,5%,during=Sat;Sun": "1 5% 0×{0 0 0 0 []} [] [] " +
			"[Mon,Wed 08:00-09:00 Europe/Berlin Sat Sun]",
	} {
		all, err := Append(nil, written)
		if err != nil || describe(all[0]) != want {
			t.Errorf("%q gives %v and %v, want %s", written, all, err, want)
		}
	}
}

func TestWhatIsWrongIsNamed(t *testing.T) {
	for written, want := range map[string]string{
		"":                            "such as 15%",
		"15":                          `in "15": want a share`,
		"replicas=4":                  "such as 15%",
		"NaN%":                        "from 0% to 100%",
		"-1%":                         "from 0% to 100%",
		"5%,6%":                       "given twice",
		"5%,cpu=1":                    "give it none",
		"replicas=2000000000,cpu=1":   "from 0 to 10000",
		"cpu=1e999999999":             "above zero",
		"cpu=0":                       "above zero",
		"cpu=999999999999":            "no node is so large",
		"memory=4GB":                  `in "memory=4GB"`,
		"memory=512m":                 "give a unit",
		"nvidia.com/gpu=0.5":          "whole number",
		"cpu=1,memroy=4Gi":            `in "memroy=4Gi": want replicas`,
		"5%,selector=a=b,c=d":         "selector= of its own",
		"5%,selector=a=b,x.io/zone=d": "selector= of its own",
		"5%,selector=":                "node labels",
		"5%,during=Mon 25:00-26:00":   "a window looks like",
		"5%,name=first":               "another has the name",
		strings.Repeat("(,", 5000):    "at most",
	} {
		if _, err := Append([]plan.Headroom{{Name: "first"}}, written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", written, err, want)
		}
	}
}

func FuzzAppend(f *testing.F) {
	f.Add("name=a,replicas=4,cpu=2,memory=4Gi,selector=z in (a,b),during=Mon,Tue 08:00-09:00")
	f.Fuzz(func(t *testing.T, written string) {
		all, err := Append(nil, written)
		if err == nil && (all[0].Replicas > plan.MostPlaceholders || all[0].Percent > 100 || all[0].Requests.CPU < 0) {
			t.Errorf("%q gives %+v", written, all[0])
		}
	})
}

// The room is never far above its share, and is below it only by less than one pod that is larger than all the room.
func TestAShareIsCloseToWhatWasAskedFor(t *testing.T) {
	for seed := range uint64(2000) {
		dice := rand.New(rand.NewPCG(seed, 0))
		share, cost, requested := float64(1+dice.IntN(100))/100, 64.0, 0.0
		var sizes []*size
		for range 1 + dice.IntN(8) {
			cost *= 0.05 + 0.9*dice.Float64()
			sizes = append(sizes, &size{cost: cost, running: 1 + dice.IntN(1+dice.IntN(40))})
			requested += cost * float64(sizes[len(sizes)-1].running)
		}
		apportion(sizes, share)
		kept := 0.0
		for _, s := range sizes {
			kept += s.cost * float64(s.kept)
			if float64(s.kept) > share*float64(s.running)+2 {
				t.Fatalf("seed %d: %d are kept for %d", seed, s.kept, s.running)
			}
		}
		want, largest := share*requested, sizes[0].cost
		if kept == 0 || kept > want+largest || kept < want-largest || kept < want-1e-6 && largest <= kept {
			t.Fatalf("seed %d: %g is kept for %g", seed, kept, want)
		}
	}
}
