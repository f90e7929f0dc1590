package fit_test

import (
	"strings"
	"testing"

	ct "github.com/bellows-autoscaler/bellows/internal/cluster/clustertest"
	"github.com/bellows-autoscaler/bellows/internal/fit"
)

// A configuration is refused in one line, or can be scheduled with: a pod's best node is then one that it fits.
func FuzzSchedulerConfig(f *testing.F) {
	const head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\npercentageOfNodesToScore: 50\nprofiles:\n- "
	f.Add(head + "plugins: {score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit, weight: 5}]}}")
	f.Add(head + "pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: RequestedToCapacityRatio, resources: [{name: cpu, weight: 1}], " +
		"requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]}}}}]")
	f.Add(head + "pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]}}]")
	f.Add("- &a [*a]")
	s := ct.Snapshot(nil, ct.Node("a", "4", "16Gi"), ct.Node("b", "8", "16Gi"), ct.ReplicaSet("shop/web", 1),
		ct.Owned(ct.Pod("shop/web-1", "", "1", "1Gi"), "ReplicaSet", "web"))
	f.Fuzz(func(t *testing.T, text string) {
		config, err := fit.ParseConfig([]byte(text))
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("%q is not one line", err)
			}
			return
		}
		var both fit.Set
		both.Add(0)
		both.Add(1)
		e, p := fit.New(s, config), s.Pending[0]
		if best, found := e.Best(p, both, 1); found != (e.Fits(p, 0) || e.Fits(p, 1)) || found && !e.Fits(p, best) {
			t.Errorf("the best node is %d (%t), which the filters do not bear out", best, found)
		}
	})
}
