package flags

func replaceFlags(s *Settings) []flag {
	o := &s.Control.Plan.Replace
	return []flag{
		{"max-node-age", duration(&o.MaxAge), "0s", common,
			"Replace each node in the last tenth of this lifetime, such as 30d; 0 is no limit"},
		{"replace-outdated-nodes", boolean(&o.Outdated), "", common,
			"Replace nodes that differ from what their group makes now"},
		{"repair-nodes", boolean(&o.Repair), "", common, "Replace nodes that stay unhealthy"},
		{"repair-nodes-after", period(&o.RepairAfter), "10m", rare,
			"With --repair-nodes, how long a node must be unhealthy"},
	}
}
