package control

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/control/debounce"
	"github.com/bellows-autoscaler/bellows/internal/report/events"
)

// floods are ways to have many pods that fit nowhere. Each changes pod i.
var floods = []struct {
	name string
	edit func(p *corev1.Pod, i int)
}{
	{"Alike", func(*corev1.Pod, int) {}},
	{"OwnLabel", func(p *corev1.Pod, i int) { p.Labels["index"] = fmt.Sprint(i) }}, // as a StatefulSet's or an indexed Job's have
	{"OwnSize", func(p *corev1.Pod, i int) {
		p.Spec.Containers[0].Resources.Requests["cpu"] = *resource.NewMilliQuantity(int64(100_000+i), resource.DecimalSI)
	}},
	{"OwnSelector", func(p *corev1.Pod, i int) {
		p.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("1")
		p.Spec.NodeSelector = map[string]string{"rack": fmt.Sprint(i)}
	}},
}

// flooded is a cluster of ten groups that has decided on a flood, and on one more stuck pod.
func flooded(t testing.TB, pods int, edit func(*corev1.Pod, int)) *world {
	w := newWorld(t)
	for i := range 8 {
		id := fmt.Sprint("size-", i)
		w.groups = append(w.groups, &cluster.Group{ID: id, Max: 1e6, Price: cluster.Price{Hourly: float64(i + 3)}, Template: cluster.NewNode(newNode(id, fmt.Sprint(5+i)))})
	}
	w.groups[0].Max, w.opts.Plan.Health.ProvisionTime = 1e6, 24*time.Hour
	for i := range pods {
		w.pod(fmt.Sprint("db-", i), "", "100", func(p *corev1.Pod) { edit(p, i) })
	}
	w.pod("web-stuck", "", "64")
	w.run(time.Second)
	return w
}

func TestAFloodOfStuckPodsDelaysNoOtherAndWritesFewEvents(t *testing.T) {
	const pods, purchase = 1200, "resize cheap 0 1"
	added := func(w *world) time.Duration {
		w.pod("web-1", "", "3")
		w.run(20 * time.Second)
		w.want(writes, purchase)
		return w.at[purchase]
	}
	calm := added(flooded(t, 0, nil))
	for _, flood := range floods {
		t.Run(flood.name, func(t *testing.T) {
			w := flooded(t, pods, flood.edit)
			if at := added(w); at != calm {
				t.Errorf("bought at %s, and at %s without the flood", at, calm)
			}
			mapper := events.NewMapper(corev1.ObjectReference{}, false)
			var sent []events.Event
			for _, v := range w.views {
				sent = append(sent, mapper.View(v)...)
			}
			if len(sent) > pods/4 {
				t.Errorf("%d events for %d pods", len(sent), pods)
			}
			if !slices.ContainsFunc(sent, func(e events.Event) bool { return strings.HasSuffix(e.Object.Name, "web-stuck") }) {
				t.Error("the flood crowded out the event of another stuck pod")
			}
		})
	}
}

// BenchmarkOnePodBehindAFlood times all that the loop does from a pod's arrival to its scale-up.
func BenchmarkOnePodBehindAFlood(b *testing.B) {
	for _, flood := range floods {
		b.Run(flood.name, func(b *testing.B) {
			w, n := flooded(b, 50_000, flood.edit), 0
			for b.Loop() {
				n++
				w.views = nil
				w.pod(fmt.Sprint("web-", n), "", "3")
				for w.step(); len(w.called("resize")) < n; {
					w.run(debounce.LeastQuiet)
				}
			}
		})
	}
}
