package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/provider/aws/awstest"
	"github.com/bellows-autoscaler/bellows/internal/provider/kit"
	"github.com/bellows-autoscaler/bellows/test/e2e/rig"
)

func awsAt(endpoint string) sizedCloud {
	tags := awstest.ClusterTag + "enabled," + awstest.ClusterTag + "prod"
	return sizedCloud{
		flags: []string{"--cloud-provider=aws", "--node-group-auto-discovery=asg:tag=" + tags},
		env:   []string{"AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=" + awstest.Region},
	}
}

// bootInstances makes nodes of a group's m5.large instances, once it has so many. It returns their IDs.
func bootInstances(t *testing.T, c *rig.Cluster, n int, list func() []string) (ids []string) {
	c.Eventually("the instances to launch", func() error {
		ids = list()
		return rig.Equal(len(ids), n)
	})
	for _, id := range ids {
		node := rig.Node(id, "1930m", "6900Mi")
		node.Spec.ProviderID = "aws:///" + awstest.Region + "a/" + id
		maps.Copy(node.Labels, kit.NodeSpec{
			InstanceType: "m5.large", Arch: "amd64", Region: awstest.Region, Zone: awstest.Region + "a",
		}.StandardLabels(id))
		node.Labels["team"] = "shop"
		if err := c.MachineBooted(node); err != nil {
			t.Fatal(err)
		}
	}
	return ids
}

// moto is an imitation of AWS that this project did not write.
type moto struct {
	*autoscaling.Client

	t   *testing.T
	url string
}

func startMoto(t *testing.T, c *rig.Cluster) moto {
	host, port, _ := strings.Cut(c.FreeAddress(), ":")
	c.Start(rig.Command{Program: rig.Program(t, "moto_server"), Name: "moto_server", Args: []string{"-H", host, "-p", port}})
	m := moto{t: t, url: "http://" + host + ":" + port}
	m.Client = autoscaling.NewFromConfig(awstest.Config(m.url, &http.Client{}))
	c.Eventually("moto to answer", func() error {
		_, err := m.DescribeAutoScalingGroups(t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{})
		return err
	})
	return m
}

func (m moto) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m moto) addGroup(name, cluster string) {
	form := url.Values{
		"Action": {"CreateLaunchTemplate"}, "Version": {"2016-11-15"}, "LaunchTemplateName": {name},
		"LaunchTemplateData.InstanceType": {"m5.large"}, "LaunchTemplateData.ImageId": {"ami-785db401"}, // Ubuntu
	}
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.url, strings.NewReader(form.Encode()))
	m.must(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/ec2/aws4_request") // it routes by this
	reply, err := http.DefaultClient.Do(request)
	m.must(err)
	m.must(reply.Body.Close())
	var tags []types.Tag
	for key, value := range map[string]string{"enabled": "true", cluster: "owned", "node-template/label/team": "shop"} {
		tags = append(tags, types.Tag{Key: new(awstest.ClusterTag + key), Value: &value})
	}
	_, err = m.CreateAutoScalingGroup(m.t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, MinSize: new(int32(0)), MaxSize: new(int32(5)), Tags: tags,
		AvailabilityZones: []string{awstest.Region + "a"},
		LaunchTemplate:    &types.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: new("$Latest")},
	})
	m.must(err)
}

func (m moto) group(name string) (desired int, instances []string) {
	reply, err := m.DescribeAutoScalingGroups(m.t.Context(),
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	m.must(err)
	for _, in := range reply.AutoScalingGroups[0].Instances {
		instances = append(instances, *in.InstanceId)
	}
	return int(*reply.AutoScalingGroups[0].DesiredCapacity), instances
}

func TestAWSDiscoversGrowsFromZeroAndShrinksByIDInMoto(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	m := startMoto(t, c)
	m.addGroup("workers", "prod")
	m.addGroup("another-clusters", "staging")
	awsAt(m.url).growsAndShrinksByID(t, c, m.group, func() []string {
		return bootInstances(t, c, 3, func() []string {
			_, ids := m.group("workers")
			return ids
		})
	})
}

func TestAWSFallsBackFromAStockOutAndLosesNoBusyNode(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud := awstest.New()
	spot := cloud.Add(awstest.Group{Name: "spot", Desired: 1, Tags: map[string]string{"bellows.io/hourly-price": "0.01"}})
	regular := cloud.Add(awstest.Group{Name: "regular"})
	cloud.Edit(spot, func(g *awstest.Group) { g.Failure = awstest.SoldOut })
	// A lower desired capacity would arrive just after the launches had succeeded.
	cloud.Before = func(action string) {
		if action == "SetDesiredCapacity" && cloud.Get(regular).Desired > 0 {
			cloud.Edit(spot, func(g *awstest.Group) { g.Failure = "" })
		}
	}
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	busy := bootInstances(t, c, 1, cloud.Get(spot).IDs)
	c.Create(rig.ReplicaSet(rig.Pod("web", "1500m", "1Gi"), 3))
	c.WaitUnschedulable("web", 2)
	c.Eventually("the first node to be usable", func() error {
		return rig.Equal(slices.ContainsFunc(c.Pods("web"), func(p corev1.Pod) bool { return p.Spec.NodeName != "" }), true)
	})

	awsAt(server.URL).runQuickly(t, c)
	bootInstances(t, c, 2, func() []string { return cloud.Get(regular).IDs() })
	c.WaitRunning("web", 3)
	c.Eventually("AWS's reason in the status", func() error { return statusHas(t, c, "sufficient") })

	// The launches succeed after all. Their nodes stay empty, and go by ID.
	cloud.Edit(spot, func(g *awstest.Group) { g.Failure = "" })
	late := cloud.Get(spot).IDs()[1:]
	bootInstances(t, c, len(late), func() []string { return late })
	c.Eventually("the latecomers to go", func() error { return rig.Equal(cloud.Get(spot).Desired, 1) })
	same(t, "instances that are left", cloud.Get(spot).IDs(), busy)
	same(t, "instances that AWS chose", len(cloud.Get(spot).Victims), 0)
}

// Every interval has its default here. With -v, the test shows how long the fallback took.
func TestAWSExplainsAStockOutFromALaptop(t *testing.T) {
	t.Parallel()
	c := rig.New(t)
	cloud := awstest.New()
	spot := cloud.Add(awstest.Group{
		Name: "spot", Slow: true, Failure: awstest.SoldOut, Tags: map[string]string{"bellows.io/hourly-price": "0.01"},
	})
	regular := cloud.Add(awstest.Group{Name: "regular"})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	pod := rig.Pod("web", "1500m", "1Gi")
	pod.Spec.NodeSelector = map[string]string{corev1.LabelInstanceTypeStable: "m5.large"}
	c.Create(rig.ReplicaSet(pod, 1))
	c.WaitUnschedulable("web", 1)

	aws := awsAt(server.URL)
	laptop := aws.install(t, c)
	c.Eventually("a scale-up", func() error { return rig.Equal(cloud.Get(spot).Desired, 1) })
	cloud.Edit(spot, func(g *awstest.Group) { g.Slow = false })
	failed := time.Now()
	c.Eventually("the fallback", func() error { return rig.Equal(len(cloud.Get(regular).Instances), 1) })
	t.Logf("from the failed launch to an instance in another group: %s", time.Since(failed))

	aws.waitSaid(c, laptop, "do not have sufficient", "history")
	aws.waitSaid(c, laptop, "0.096", append([]string{"explain", "group/" + regular}, aws.flags...)...)
	aws.waitSaid(c, laptop, "allow pricing:GetProducts", "doctor")
}
