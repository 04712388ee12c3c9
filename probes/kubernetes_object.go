package probes

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// kubernetesObject is what all objects share. Spec and status stay raw, as a custom resource may give a familiar field any type.
type kubernetesObject struct {
	Metadata struct {
		Name, DeletionTimestamp string
		Generation              int64
	}
	Spec, Status json.RawMessage
}

func parseKubernetesObject(body json.RawMessage) (*kubernetesObject, error) {
	var object kubernetesObject
	if json.Unmarshal(body, &object) != nil || object.Metadata.Name == "" {
		return nil, notKubernetes()
	}
	return &object, nil
}

// kubernetesCondition is also the form of Rancher's conditions.
type kubernetesCondition struct {
	Type, Status, Reason, Message string
	ObservedGeneration            generation
}

// generation is 0 where a controller gives none, or gives something else than a number.
type generation int64

func (g *generation) UnmarshalJSON(text []byte) error {
	number, _ := strconv.ParseInt(strings.Trim(string(text), `"`), 10, 64)
	*g = generation(number)
	return nil
}

func (g generation) isBehind(current int64) bool { return g != 0 && int64(g) < current }

type kubernetesConditions []kubernetesCondition

// named returns an empty condition if there is none of that name.
func (all kubernetesConditions) named(name string) kubernetesCondition {
	for _, condition := range all {
		if strings.EqualFold(condition.Type, name) {
			return condition
		}
	}
	return kubernetesCondition{}
}

func (all kubernetesConditions) isTrue(name string) bool { return all.named(name).Status == "True" }

// require fails unless the condition is there, with that status.
func (all kubernetesConditions) require(name, status string) error {
	condition := all.named(name)
	if strings.EqualFold(condition.Status, status) {
		return nil
	}
	if condition.Type != "" {
		return condition.explain(failf(NotReady, "%s is %s", condition.Type, cmp.Or(condition.Status, "not set")))
	}
	failure := failf(NotReady, "it has no condition %s yet", ownText(name))
	var others []string
	for _, other := range all {
		others = append(others, other.Type)
	}
	if len(others) > 0 {
		failure.withHint("it has %s", others)
	}
	return failure
}

// explain adds the condition's own words to a failure.
func (c kubernetesCondition) explain(failure *Failure) *Failure {
	if words := strings.Trim(c.Reason+": "+c.Message, ": "); words != "" {
		failure.note("%s", words)
	}
	return failure
}

// kubernetesCommonStatus is what most controllers report, by convention.
type kubernetesCommonStatus struct {
	ObservedGeneration generation
	Phase              string
	Conditions         kubernetesConditions
}

func (o *kubernetesObject) commonStatus() (status kubernetesCommonStatus) {
	_ = json.Unmarshal(o.Status, &status) // a field that breaks the convention stays empty, and the rest is read
	return status
}

func (o *kubernetesObject) conditions() kubernetesConditions { return o.commonStatus().Conditions }

func (o *kubernetesObject) hasEnded() bool {
	phase := o.commonStatus().Phase
	return phase == "Succeeded" || phase == "Failed"
}

// checkCondition does not believe a condition that was written for an earlier spec.
func (o *kubernetesObject) checkCondition(name, want string) error {
	status := o.commonStatus()
	if cmp.Or(status.Conditions.named(name).ObservedGeneration, status.ObservedGeneration).isBehind(o.Metadata.Generation) {
		return notObserved()
	}
	return status.Conditions.require(name, want)
}

func notObserved() *Failure {
	return failf(NotReady, "its controller has not seen the latest spec yet")
}
