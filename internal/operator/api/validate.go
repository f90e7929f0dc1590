package api

// The messages here are those of OpenShift's webhooks, to the letter, since scripts match them.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
)

// denialError is a message that is a sentence, unlike Go's errors.
type denialError string

func (d denialError) Error() string { return string(d) }

func wrongName(name, allowed string) error {
	return denialError(fmt.Sprintf("Name %q is invalid, only %q is allowed", name, allowed))
}

// Validate applies the rules of admission.
func (ca *ClusterAutoscaler) Validate(allowed string) error {
	var errs []error
	if ca.Name != allowed {
		errs = append(errs, wrongName(ca.Name, allowed))
	}
	limits := ca.Spec.ResourceLimits
	if limits.MaxNodesTotal != nil && *limits.MaxNodesTotal < 0 {
		errs = append(errs, denialError("ResourceLimits.MaxNodesTotal must be greater than 0"))
	}
	errs = append(errs, limits.Cores.validate("Cores"), limits.Memory.validate("Memory"))
	for _, gpu := range limits.GPUs {
		errs = append(errs, (&Range{gpu.Min, gpu.Max}).validate("GPUS."+gpu.Type))
	}
	if down := ca.Spec.ScaleDown; down != nil {
		errs = append(errs, down.validate()...)
	}
	return utilerrors.NewAggregate(append(errs,
		ca.Spec.ScaleUp.NewPodScaleUpDelay.validate("ScaleUp.NewPodScaleUpDelay")))
}

func (r *Range) validate(field string) error {
	if r == nil {
		return nil
	}
	var errs []error
	if r.Min < 0 || r.Max < 0 {
		errs = append(errs, denialError("Min and Max must be greater than zero"))
	}
	if r.Max < r.Min {
		errs = append(errs, denialError("Max must be greater than or equal to Min"))
	}
	if errs == nil {
		return nil
	}
	return fmt.Errorf("ResourceLimits.%s: %w", field, utilerrors.NewAggregate(errs))
}

func (s *ScaleDown) validate() []error {
	errs := []error{
		s.DelayAfterAdd.validate("ScaleDown.DelayAfterAdd"), s.DelayAfterDelete.validate("ScaleDown.DelayAfterDelete"),
		s.DelayAfterFailure.validate("ScaleDown.DelayAfterFailure"), s.UnneededTime.validate("ScaleDown.UnneededTime"),
	}
	if s.UtilizationThreshold == "" {
		return errs
	}
	threshold, err := strconv.ParseFloat(s.UtilizationThreshold, 64)
	if err != nil {
		errs = append(errs, denialError("ScaleDown.UtilizationThreshold must be a string representing float value."))
	}
	if threshold <= 0 || threshold >= 1 {
		errs = append(errs, denialError("ScaleDown.UtilizationThreshold must be a value between 0 and 1."))
	}
	return errs
}

func (d Duration) validate(field string) error {
	switch parsed, err := time.ParseDuration(string(d)); {
	case d == "":
	case err != nil:
		return fmt.Errorf("%s: %w", field, err)
	case parsed < 0:
		return fmt.Errorf("%s: cannot use a negative time", field)
	}
	return nil
}

// Validate applies the rules of admission.
func (ma *MachineAutoscaler) Validate() error {
	var errs []error
	if ma.Spec.MinReplicas < 0 || ma.Spec.MaxReplicas < 0 {
		errs = append(errs, errors.New("min and max replicas must be greater than 0"))
	}
	if ma.Spec.MaxReplicas < ma.Spec.MinReplicas {
		errs = append(errs, errors.New("max replicas must be greater than or equal to min"))
	}
	return utilerrors.NewAggregate(errs)
}

const (
	acceleratorLabel  = "cluster-api/accelerator"
	reasonAccelerator = "InvalidOrMissingGPUAcceleratorLabel"
	acceleratorAdvice = "This is not an error but may cause issues when using GPU resource limits with the Cluster " +
		"Autoscaler. " +
		"For more information on the proper use of these values, please see https://access.redhat.com/solutions/6055181"
)

// acceleratorWarning is empty for a type of GPU that a node's label can hold.
func acceleratorWarning(value string) string {
	if value == "" {
		return "GPU accelerator label is empty. " + acceleratorAdvice
	}
	if errs := validation.IsValidLabelValue(value); len(errs) > 0 {
		return fmt.Sprintf("GPU accelerator label contains a poorly formed value: %s, errors: %s. %s", value,
			strings.Join(errs, ","), acceleratorAdvice)
	}
	return ""
}
