package flags

func capacityFlags(s *Settings) []flag {
	o := &s.Control.Plan.Capacity
	return []flag{
		{"enable-provisioning-requests", boolean(&o.Kinds.Requests), "", common,
			"Serve ProvisioningRequests, such as Kueue's"},
		{"provisioning-request-initial-backoff-time", duration(&o.InitialBackoff), "1m", rare,
			"Least wait before a request that could not be met is tried again"},
		{"provisioning-request-max-backoff-time", duration(&o.MaxBackoff), "10m", rare, "The longest that this doubles to"},
		{"check-capacity-processor-instance", str(&o.ProcessorInstance).as("NAME"), "", rare,
			"Serve only the capacity checks that name this instance, and no request for new nodes"},
		{"capacity-buffer-controller-enabled", boolean(&o.Kinds.BufferStatus), "", common,
			"Work out what each CapacityBuffer asks for, and write it to its status"},
		{"capacity-buffer-pod-injection-enabled", boolean(&o.Kinds.BufferRoom), "", common,
			"Keep spare room for CapacityBuffers"},
		{"capacity-quotas-enabled", boolean(&o.Kinds.Quotas), "", common, "Hold scale-ups to CapacityQuotas"},
	}
}
