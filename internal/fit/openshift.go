package fit

// The values of spec.profile of OpenShift's Scheduler. The first is kube-scheduler's default.
const (
	LowNodeUtilization  = "LowNodeUtilization"
	HighNodeUtilization = "HighNodeUtilization"
	NoScoring           = "NoScoring"
)

// presets are the profiles that OpenShift's kube-scheduler operator writes for the values that change the scoring.
var presets = func() map[string]*profile {
	packing, indifferent := defaultProfile, defaultProfile
	packing.strategy = mostAllocated
	packing.weights[byResources], packing.weights[byBalance] = 5, 0
	indifferent.weights = [scorers]int64{}
	return map[string]*profile{HighNodeUtilization: &packing, NoScoring: &indifferent}
}()

// ChangesScoring reports whether a Preset differs from the default scheduler.
func ChangesScoring(preset string) bool { return presets[preset] != nil }
