package azure

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/dump"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/azure/azuretest"
)

func aksSet(pool string, size int) set {
	return set{Name: "aks-" + pool + "-12345678-vmss", Capacity: size, Tags: map[string]string{"aks-managed-poolName": pool}}
}

func TestLimitsComeFromNodesThenTagsThenTheFlag(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Nodes = []string{"3:4:NAMED"}
		r.config.Discovery = []string{"label:cluster-autoscaler-enabled=true,min=1,max=900", " label: Cluster-Autoscaler-Name = prod,min=2,max=500"}
		r.restart()
		none := map[string]string{"min": "", "max": ""}
		r.Add(set{Name: "named"})
		r.Add(set{Name: "tagged", Tags: map[string]string{"max": "", "Max": " 7 "}})
		r.Add(set{Name: "plain", Tags: none})
		r.Add(set{Name: "small", Tags: none, Properties: map[string]any{"singlePlacementGroup": true}})
		r.Add(set{Name: "upside-down", Tags: map[string]string{"min": "11"}})
		r.Add(set{Name: "other", Cluster: "other"})
		var got strings.Builder
		for _, g := range r.Fleet().Groups {
			fmt.Fprintln(&got, g.ID, g.Min, g.Max, g.Fault != nil)
		}
		want(t, "groups", got.String(), "named 3 4 false\nplain 2 500 false\nsmall 2 100 false\ntagged 0 7 false\nupside-down 0 0 true\n")
		r.WantFailure(r.Resize("other", 0, 1), cluster.Configuration)
	})
}

// 8451, 5809: discovery finds nothing, and does not say why.
func TestDiscoveryExplainsNearMisses(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Nodes = []string{"0:1:web"}
		r.restart()
		r.WantWarning("has no scale set; check the resource group")
		s := aksSet("web", 0)
		s.Cluster = "Prod"
		r.Add(s)
		r.Add(set{Name: "a", Cluster: "other", Tags: map[string]string{"cluster-autoscaler-enabled": ""}})
		r.WantWarning(`the nearest, aks-web-12345678-vmss, has "Prod" for cluster-autoscaler-name=prod`)
		r.WantWarning("name its scale set, aks-web-12345678-vmss")
		wantWords(t, r.Group(r.Add(set{Name: "b", Tags: map[string]string{"max": ""}})).Fault, "it has no tag max")
		r.Add(set{Name: "c", Properties: map[string]any{"overprovision": true}})
		r.WantWarning("c overprovisions")
	})
	for _, spec := range []string{"", "label:", "label:a", "asg:tag=a=b", "label:a=b,min=-1", "label:min=1,max=2"} {
		_, err := parseSelection(nil, []string{spec})
		wantWords(t, err, "label:KEY=VALUE")
	}
	_, err := parseSelection([]string{"0:1:pool/Standard_D2s_v3"}, nil)
	wantWords(t, err, "Virtual Machines pools")
}

func TestASetThatIsTaggedLikeAnAKSPoolIsItsClusters(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Nodes = []string{"0:1:other"}
		r.restart()
		pool, own, other := r.Add(aksSet("web", 0)), r.Add(set{Name: "own"}), r.Add(set{Name: "other", Cluster: "other"})
		want(t, "owner", r.Group(own).Owner, r.Group(pool).Owner)
		want(t, "another cluster's", r.Group(other).Owner, "other")
	})
}

func TestStatesOfVMs(t *testing.T) {
	for _, flexible := range []bool{false, true} {
		inRig(t, func(r *rig) {
			id := r.Add(set{Name: "a", Capacity: 6, Flexible: flexible})
			r.Edit(id, func(s *set) {
				s.VMs[0].State = "Creating"
				s.VMs[1].State, s.VMs[1].Status = "Failed", "InternalDiskManagementError"
				s.VMs[2].State, s.VMs[2].Status, s.VMs[2].Message = "Failed", "VMExtensionProvisioningError", "extension 'vmssCSE': exit 50"
				s.VMs[3].State, s.VMs[3].Power = "Failed", "deallocated"
				s.VMs[4].State = "Updating"
				s.VMs[5].Power = "deallocated"
			})
			g := r.Group(id)
			for i, state := range []cluster.InstanceState{cluster.Creating, cluster.Running, cluster.Failed, cluster.Failed, cluster.Running} {
				want(t, g.Instances[i].ID, g.Instances[i].State, state)
			}
			wantWords(t, g.Instances[2].Failure, "exit 50")
			want(t, "target", g.Target, 5)
			wantWords(t, r.Fleet().Strays, "deallocated")
			r.Must(r.Resize(id, 5, 6))
			r.wantCloud(id, 7)
		})
	}
}

// 7373: evicted spot VMs still count.
func TestEvictedSpotVMsStopCountingWithinAMinute(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(set{Name: "a", Capacity: 3, Spot: true})
		want(t, "spot", r.Group(id).Spot, true)
		r.Edit(id, func(s *set) {
			s.Delete(s.VMs[0].ID)
			s.CapacityLag, s.VMs[1].Power = 1, "deallocated"
		})
		took := r.Follow(time.Hour, id, func(g *cluster.Group) bool { return g.Target == 2 && len(failedIn(g)) == 1 })
		want(t, "within a minute", took <= time.Minute+time.Second, true)
		r.Must(r.Remove(id, failedIn(r.Group(id))...))
		r.wantCloud(id, 1)
	})
}

func TestASetThatCannotBeListedStopsNoOther(t *testing.T) {
	inRig(t, func(r *rig) {
		a, b := r.Add(set{Name: "a", Capacity: 2}), r.Add(set{Name: "b", Capacity: 1})
		time.Sleep(time.Second)
		r.Fleet()
		r.Scale(a, 3)
		r.Refuse(azuretest.ListVMs, 500, "InternalError", "oops")
		wantWords(t, r.Group(a).Fault, "oops")
		want(t, "its machines", len(r.Group(a).Instances), 2)
		want(t, "the other's fault", r.Group(b).Fault, nil)
		r.Reply(azuretest.ListVMs, "")
		want(t, "target afterwards", r.Group(a).Target, 3)
	})
}

func TestOutdatedVMsAndUpgrades(t *testing.T) {
	inRig(t, func(r *rig) {
		own, aks := r.Add(set{Name: "own", Capacity: 3}), r.Add(aksSet("web", 2))
		r.Edit(own, func(s *set) { s.VMs[0].Size, s.VMs[1].OldModel = "Standard_B2s", true })
		r.Edit(aks, func(s *set) { s.VMs[0].Image, s.VMs[0].OldModel = "/images/0", true })
		g := r.Group(own)
		want(t, "size", g.Instances[0].Outdated, "its size is Standard_B2s, not Standard_D2s_v3")
		wantWords(t, g.Instances[1].Outdated, "latest model")
		want(t, "the rest", g.Instances[2].Outdated+g.Instances[1].UpdatedBy, "")
		want(t, "NoShrink", g.NoShrink, nil)
		wantWords(t, r.Group(aks).Instances[0].UpdatedBy, "AKS")
		wantWords(t, r.Remove(aks, r.Get(aks).IDs()[1]), "AKS is upgrading")

		for state, held := range map[string]bool{"Succeeded": false, "UpgradingNodeImageVersion": true} {
			r.Edit(aks, func(s *set) { s.Pool = map[string]any{"provisioningState": state} })
			r.restart()
			want(t, state, r.Group(aks).NoShrink != nil, held)
		}
	})
}

func TestAnUpgradeThatBeganSinceTheLastPollStopsARemoval(t *testing.T) {
	inRig(t, func(r *rig) {
		id := r.Add(aksSet("web", 2))
		want(t, "NoShrink before", r.Group(id).NoShrink, nil)
		r.Edit(id, func(s *set) { s.VMs[0].Image, s.VMs[0].OldModel = "/images/0", true })
		r.Scale(id, 3) // the surge
		wantWords(t, r.Remove(id, r.Get(id).IDs()[1]), "AKS is upgrading")
		r.wantCloud(id, 3)
	})
}

func TestAPoolOfAKSsOwnAutoscalerIsLeftAlone(t *testing.T) {
	inRig(t, func(r *rig) {
		s := aksSet("web", 1)
		s.Pool = map[string]any{"enableAutoScaling": true}
		id := r.Add(s)
		wantWords(t, r.Group(id).Fault, "AKS's own autoscaler")
		r.WantFailure(r.Resize(id, 1, 2), cluster.Retry)
		r.WantFailure(r.Remove(id, r.Get(id).IDs()...), cluster.Retry)
		r.wantCloud(id, 1)
	})
}

// cluster-autoscaler lists the sets and the resource group's VMs each minute, and a set's VMs every five.
func TestCallsInAnIdleHour(t *testing.T) {
	inRig(t, func(r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.Add(set{Name: name, Capacity: 2})
		}
		r.Follow(time.Hour-time.Second, "", nil)
		want(t, "calls", r.Calls(""), 60+3*12)
	})
}

func TestGroupsAreWorkedOutFromADump(t *testing.T) {
	const in = "azure:///subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute/"
	nodes := []*cluster.Node{
		{Name: "1", ProviderID: in + "virtualMachineScaleSets/aks-web-1-vmss/virtualMachines/0"},
		{Name: "2", ProviderID: in + "virtualMachines/Flex_Set_1a2b3c4d"}, {Name: "3", ProviderID: in + "virtualMachines/lone"},
	}
	const status = "nodeGroups:\n- {name: aks-web-1-vmss, health: {cloudProviderTarget: 1, maxSize: 5}}\n"
	members := map[string]string{}
	for _, g := range dump.InferFleet(nodes, []string{"0:3:Flex_Set"}, status).Groups {
		for _, in := range g.Instances {
			members[in.ID] = fmt.Sprint(g.ID, " ", g.Max)
		}
	}
	want(t, "members", fmt.Sprint(members), "map[1:aks-web-1-vmss 5 2:Flex_Set 3]")

	nodes[0].Labels = map[string]string{"node.kubernetes.io/instance-type": "standard_d2s_v3", aksPrefix + "scalesetpriority": "spot"}
	spot := dump.InferFleet(nodes, nil, status).Groups[0]
	want(t, "price", spot.Price, cluster.Price{Hourly: 0.048, Estimated: true})
	want(t, "the tag for a resource", spot.ResourceTag, "k8s.io_cluster-autoscaler_node-template_resources_")

	var c Config
	want(t, "error", c.takeScopeOfNodes(t.Context(), provider.Env{Snapshot: &cluster.Snapshot{Nodes: nodes}}), nil)
	want(t, "scope", c.Subscription+" "+c.ResourceGroup, "s rg")
	nodes = append(nodes, &cluster.Node{ProviderID: "azure:///subscriptions/s/resourceGroups/other/providers/c/virtualMachines/a"})
	wantWords(t, new(Config).takeScopeOfNodes(t.Context(), provider.Env{Snapshot: &cluster.Snapshot{Nodes: nodes}}), "2 Azure resource groups")
}
