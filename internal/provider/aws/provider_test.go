package aws

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/cluster"
	"github.com/bellows-autoscaler/bellows/internal/provider"
	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
)

func TestSelection(t *testing.T) {
	for flags, found := range map[string]string{
		"asg:tag=team:name":                   "a b",
		"asg:tag=team:name=":                  "a b",
		"asg:tag= team:name = x=1":            "a",
		"asg:tag=team:name|asg:tag=tier":      "b",
		"asg:tag=team:name=y|0:5:c":           "b c",
		"asg:tag=team|0:5:typo":               "GroupNotFound TagsMatchNothing",
		"asg:tag=tier,":                       "invalid",
		"mig:namePrefix=a":                    "invalid",
		"5:1:a":                               "invalid",
		"asg:tag=team:name=x=1,team:name=y":   "b",
		"asg:tag=k8s.io/cluster-autoscaler/x": "TagsMatchNothing",
	} {
		inRig(t, func(r *rig) {
			r.Add(group{Name: "a", Tags: map[string]string{"team:name": "x=1"}})
			r.Add(group{Name: "b", Tags: map[string]string{"team:name": "y", "tier": ""}})
			r.Add(group{Name: "c", Max: 5})
			r.config.Discovery = nil
			for flag := range strings.SplitSeq(flags, "|") {
				if flag[1] == ':' {
					r.config.Nodes = append(r.config.Nodes, flag)
				} else {
					r.config.Discovery = append(r.config.Discovery, flag)
				}
			}
			if _, err := New(r.T.Context(), r.config); err != nil {
				want(t, flags, strings.Fields(err.Error())[0], found)
				return
			}
			r.restart()
			var got []string
			for _, g := range r.Fleet().Groups {
				got = append(got, g.ID)
			}
			for _, w := range r.Fleet().Warnings {
				if w.Severity == cluster.SeverityFault {
					got = append(got, string(w.Reason))
				}
			}
			want(t, flags, strings.Join(got, " "), found)
		})
	}
}

func TestTheTighterLimitsHold(t *testing.T) {
	inRig(t, func(r *rig) {
		r.config.Nodes = []string{"0:4:a", "3:20:b"}
		r.restart()
		a, b := r.Group(r.Add(group{Name: "a", Min: 2, Desired: 2})), r.Group(r.Add(group{Name: "b"}))
		want(t, "limits", [4]int{a.Min, a.Max, b.Min, b.Max}, [4]int{2, 4, 3, 10})
		r.WantWarning("--nodes allows b 3 to 20")
	})
}

func TestLifecycleStates(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a", Desired: 4, Slow: true})
		r.Edit("a", func(g *group) {
			for i, state := range []string{"Pending:Wait", "Terminating:Proceed", "Standby"} {
				g.Instances[i].State = state
			}
			g.Desired = 2
		})
		g := r.Group("a")
		want(t, "states", fmt.Sprint(inState(g, cluster.Creating), inState(g, cluster.Deleting), inState(g, cluster.Running)),
			"[i-a-001] [i-a-002] [i-a-004]")
		want(t, "stray", r.Fleet().Strays[0].ID, "i-a-003")
		want(t, "NoShrink", reasonOf(g.NoShrink), "")
	})
}

func TestAGroupThatCannotBeScaledIsPassedOver(t *testing.T) {
	for reason, spec := range map[cluster.Reason]group{
		kit.ReasonGroupDeleting:    {XML: "<Status>Delete in progress</Status>"},
		kit.ReasonManagedElsewhere: {XML: "<Operator><Principal>ecs.amazonaws.com</Principal></Operator>"},
		ReasonWeightedCapacity:     {XML: mixed("", ofType("m5.large")+"<WeightedCapacity>2</WeightedCapacity>")},
		ReasonProcessSuspended:     {Suspended: []string{"Launch"}},
		ReasonBadLaunchTemplate:    {NoTemplate: true},
	} {
		inRig(t, func(r *rig) {
			spec.Name = "a"
			g := r.Group(r.Add(spec))
			want(t, "reason", reasonOf(g.Fault)+reasonOf(g.NoGrow), reason)
			want(t, string(reason)+" refuses growth", r.Resize("a", 0, 1) != nil, true)
			r.wantCloud("a", 0)
		})
	}
}

func TestTheLeastPolicyScalesAndEachRefusalSaysWhatItCosts(t *testing.T) {
	inRig(t, func(r *rig) {
		optional := []string{"DescribeScalingActivities", "DescribeLaunchTemplateVersions", "DescribeNodegroup", "GetProducts"}
		for _, action := range optional {
			r.Refuse(action, "AccessDenied")
		}
		r.Add(group{Name: "a", XML: mixed("", ofType("m5.large")), Nodegroup: "{}"})
		r.Add(group{Name: "b", Desired: 1})
		for _, action := range optional {
			want(t, action, reasonOf(r.Warning(":"+action+" in the IAM policy")), kit.ReasonOptionalRead)
		}
		want(t, "warnings", len(r.Fleet().Warnings), len(optional))
		want(t, "templates", r.Group("a").Template != nil && r.Group("b").Template != nil, true)
		r.Must(r.Resize("a", 0, 1))
		r.Must(r.Remove("b", "i-b-001"))
		r.wantCloud("a", 1)
		r.wantCloud("b", 0)
	})
}

func TestCallsInAnIdleHour(t *testing.T) {
	inRig(t, func(r *rig) {
		for _, name := range []string{"a", "b", "c"} {
			r.Add(group{Name: name, Desired: 2})
		}
		r.Follow(time.Hour-time.Second, "", nil)
		want(t, "calls", fmt.Sprint(r.Calls()),
			"map[DescribeAutoScalingGroups:60 DescribeLaunchTemplateVersions:6 DescribeScalingActivities:1 GetProducts:2]")
	})
}

// 252: throttling is fatal at start.
func TestThrottlingAtStartPasses(t *testing.T) {
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a"})
		r.Refuse(listGroups, "Throttling")
		_, err := r.p.Fleet(r.T.Context())
		r.WantFailure(err, cluster.Retry)
		r.Refuse(listGroups, "")
		want(t, "groups", len(r.Fleet().Groups), 1)
	})
}

// 7389: a missing region is fatal, with no word on why.
func TestTheRegionFallsBackOnTheNodes(t *testing.T) {
	node := func(region string) *cluster.Node {
		return &cluster.Node{ProviderID: "aws:///z/i-1", Labels: labels.Set{corev1.LabelTopologyRegion: region}}
	}
	env := provider.Env{Nodes: []string{"0:1:a"}, Snapshot: &cluster.Snapshot{Nodes: []*cluster.Node{node("example.com/")}}}
	if _, err := connect(t.Context(), env); err == nil || !strings.Contains(err.Error(), "set AWS_REGION") {
		t.Errorf("with no region: %v", err)
	}
	env.Snapshot.Nodes = append(env.Snapshot.Nodes, node("eu-west-1"))
	for variable, region := range map[string]string{"": "eu-west-1", "us-west-2": "us-west-2"} {
		t.Setenv("AWS_REGION", variable)
		p, err := connect(t.Context(), env)
		if err != nil {
			t.Fatal(err)
		}
		want(t, "region", p.(*Provider).api.config.Region, region)
	}
}

func TestEndpointsFollowThePartition(t *testing.T) {
	for region, urls := range map[string]string{
		"eu-west-1":     "https://ec2.eu-west-1.amazonaws.com https://api.pricing.us-east-1.amazonaws.com",
		"cn-north-1":    "https://ec2.cn-north-1.amazonaws.com.cn ",
		"us-gov-west-1": "https://ec2.us-gov-west-1.amazonaws.com ",
	} {
		config := awstest.Config("", nil)
		config.Region, config.BaseEndpoint = region, nil
		a, err := newAPI(t.Context(), config, nil) // it makes no call
		if err != nil {
			t.Fatal(err)
		}
		want(t, region, a.endpoints["ec2"].URL+" "+a.endpoints["pricing"].URL, urls)
	}
}

func TestCloudConfig(t *testing.T) {
	override := func(name, service, region, port string) string {
		return fmt.Sprintf("[ServiceOverride %q]\r\nService=%s\r\nRegion = %s\r\nURL=http://127.0.0.1:%s\r\nSigningRegion=r%[4]s\r\n",
			name, service, region, port)
	}
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "cloud.conf")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	good := file("\ufeff[Global]\r\nKubernetesClusterTag=prod\r\n" + override("1", "autoscaling", "us-east-1", "2") +
		override("2", "EC2", "us-east-1", "3") + override("3", "ec2", "eu-west-1", "4"))
	inRig(t, func(r *rig) {
		r.Add(group{Name: "a"})
		r.config.CloudConfig = good
		r.restart()
		seen := map[string]bool{}
		r.intercept = func(request *http.Request) error {
			scope := strings.Split(request.Header.Get("Authorization"), "/")
			seen[request.URL.Port()+" "+scope[2]+" "+scope[3]] = true
			return nil
		}
		r.Fleet()
		want(t, "calls", fmt.Sprint(seen), "map[1 us-east-1 pricing:true 2 r2 autoscaling:true 3 r3 ec2:true]")
	})
	for content, words := range map[string]string{
		"[ServiceOverride \"x\"]\nService=ec2\nRegoin=us-east-1":                        `"x" needs`,
		override("1", "ec2", "us-east-1", "2") + override("2", "ec2", "us-east-1", "3"): "the second",
		"{}": "1:1", strings.Repeat("#", 1<<20+1): "1 MiB",
	} {
		if _, err := readOverrides(file(content), "us-east-1"); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.60q: %v, want %q", content, err, words)
		}
	}
}
