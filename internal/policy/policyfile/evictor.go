package policyfile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/policy"
)

const (
	defaultEvictor = "DefaultEvictor"
	migrationAware = "KubevirtMigrationAware"
	systemCritical = 2_000_000_000
)

// switches are the protections as v1alpha1 has them, and v1alpha2 still takes them.
type switches struct {
	EvictLocalStorage   bool `json:"evictLocalStoragePods"`
	EvictDaemonSets     bool `json:"evictDaemonSetPods"`
	EvictSystemCritical bool `json:"evictSystemCriticalPods"`
	EvictFailedBare     bool `json:"evictFailedBarePods"`
	IgnoreClaims        bool `json:"ignorePvcPods"`
}

func (s switches) evictor() policy.Evictor {
	return policy.Evictor{
		EvictLocalStorage: s.EvictLocalStorage, EvictDaemonSets: s.EvictDaemonSets,
		EvictSystemCritical: s.EvictSystemCritical,
		EvictFailedBare:     s.EvictFailedBare, ProtectClaims: s.IgnoreClaims,
	}
}

type evictorArgs struct {
	typeMeta
	switches

	IgnoreWithoutBudget bool                  `json:"ignorePodsWithoutPDB"`
	Labels              *metav1.LabelSelector `json:"labelSelector"`
	NamespaceLabels     *metav1.LabelSelector `json:"namespaceLabelSelector"`
	NodeFit             bool                  `json:"nodeFit"`
	NodeSelector        string                `json:"nodeSelector"`
	MinReplicas         uint64                `json:"minReplicas"`
	MinPodAge           time.Duration         `json:"minPodAge"`
	NoEvictionPolicy    string                `json:"noEvictionPolicy"`
	Threshold           threshold             `json:"priorityThreshold"`
	Protections         protections           `json:"podProtections"`
}

func (a *evictorArgs) build(l *loader, path string) policy.Evictor {
	e := a.evictor()
	e.ProtectWithoutBudget, e.MinReplicas, e.MinPodAge = a.IgnoreWithoutBudget, *count(&a.MinReplicas), a.MinPodAge
	e.Labels = l.selector(path+".labelSelector", a.Labels)
	e.NamespaceLabels = l.selector(path+".namespaceLabelSelector", a.NamespaceLabels)
	e.NodeFit = a.NodeFit
	if a.NodeFit {
		e.Destinations = l.selectorText(path+".nodeSelector", a.NodeSelector)
	} else if a.NodeSelector != "" {
		l.warn(path+".nodeSelector",
			"has no effect without nodeFit; the nodeSelector at the top of the policy limits the nodes")
	}
	e.Mandatory = a.NoEvictionPolicy == "Mandatory"
	if a.NoEvictionPolicy != "" {
		l.oneOf(path+".noEvictionPolicy", a.NoEvictionPolicy, "Preferred", "Mandatory")
	}
	older := a.switches != switches{} || a.IgnoreWithoutBudget
	newer := len(a.Protections.Disabled)+len(a.Protections.Enabled) > 0
	l.require(!older || !newer, path+".podProtections",
		"cannot go with the older switches such as ignorePvcPods; list those here too")
	a.Protections.apply(l, path+".podProtections", &e)
	a.Threshold.apply(l, path+".priorityThreshold", &e)
	return e
}

type threshold struct {
	Value *int32 `json:"value"`
	Name  string `json:"name"`
}

func (t threshold) apply(l *loader, path string, e *policy.Evictor) {
	l.require(t.Value == nil || t.Name == "", path, "give a value or the name of a PriorityClass, not both")
	l.require(t.Value == nil || *t.Value <= systemCritical, path, "must be at most %d", systemCritical)
	e.Priority, e.PriorityClass = t.Value, t.Name
	if e.EvictSystemCritical && t != (threshold{}) {
		l.warn(path, "has no effect while system-critical pods may be evicted")
	}
}

type protections struct {
	Disabled []string `json:"defaultDisabled"`
	Enabled  []string `json:"extraEnabled"`
	Config   struct {
		Claims struct {
			Classes []struct {
				Name string `json:"name"`
			} `json:"protectedStorageClasses"`
		} `json:"PodsWithPVC"`
	} `json:"config"`
}

func (p *protections) apply(l *loader, path string, e *policy.Evictor) {
	set := func(path string, names []string, fields map[string]*bool) {
		l.among(path, names, slices.Sorted(maps.Keys(fields))...)
		for i, name := range names {
			if field := fields[name]; field != nil {
				l.require(!*field, item(path, i), "%s is given twice", name)
				*field = true
			}
		}
	}
	set(path+".defaultDisabled", p.Disabled, map[string]*bool{
		"PodsWithLocalStorage": &e.EvictLocalStorage, "DaemonSetPods": &e.EvictDaemonSets,
		"SystemCriticalPods": &e.EvictSystemCritical, "FailedBarePods": &e.EvictFailedBare,
	})
	set(path+".extraEnabled", p.Enabled, map[string]*bool{
		"PodsWithPVC": &e.ProtectClaims, "PodsWithoutPDB": &e.ProtectWithoutBudget,
		"PodsWithResourceClaims": &e.ProtectResourceClaims,
	})
	path += ".config.PodsWithPVC.protectedStorageClasses"
	for i, class := range p.Config.Claims.Classes {
		if !slices.Contains(p.Enabled, "PodsWithPVC") {
			l.warn(path, "has no effect unless extraEnabled has PodsWithPVC")
			break
		}
		l.require(class.Name != "", item(path, i)+".name", "must not be empty")
		e.StorageClasses = append(e.StorageClasses, class.Name)
	}
}

type cooldownArgs struct {
	typeMeta

	Base   time.Duration `json:"migrationCooldown"`
	Max    time.Duration `json:"maxMigrationCooldown"`
	Window time.Duration `json:"migrationHistoryWindow"`
}

func (a *cooldownArgs) build(l *loader, path string) *policy.Cooldown {
	c := &policy.Cooldown{
		Base: cmp.Or(a.Base, 15*time.Minute), Max: cmp.Or(a.Max, 6*time.Hour), Window: cmp.Or(a.Window, 48*time.Hour),
	}
	l.require(min(c.Base, c.Max, c.Window) > 0, path, "no time may be negative")
	l.require(c.Max >= c.Base, path+".maxMigrationCooldown", "%s is below the migrationCooldown of %s", c.Max, c.Base)
	return c
}
