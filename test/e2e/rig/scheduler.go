package rig

import (
	"os"

	"sigs.k8s.io/yaml"
)

// RestartScheduler stops kube-scheduler, calls meanwhile, and starts it again with an empty log and with the
// top-level fields of config in place of those that it had. It schedules nothing until it has seen all that
// meanwhile did. The cluster must come from [NewOwn].
func (c *Cluster) RestartScheduler(config string, meanwhile func()) {
	c.t.Helper()
	const name = "kube-scheduler"
	old := c.plane.children[name]
	old.kill()
	meanwhile()

	text, err := os.ReadFile(c.plane.file("scheduler.yaml"))
	c.must(err)
	var merged object
	c.must(yaml.Unmarshal(text, &merged))
	c.must(yaml.Unmarshal([]byte(config), &merged))
	text, err = yaml.Marshal(merged)
	c.must(err)
	c.must(c.plane.write("scheduler.yaml", text))
	c.must(c.plane.run(name, old.cmd.Args[1:]...))
}
