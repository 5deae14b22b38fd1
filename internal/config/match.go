package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxMatchDepth limits the number of keys in the path of a field.
const maxMatchDepth = 32

// Match is a list of conditions on the fields of an event. An event matches if it satisfies all of them.
type Match []Condition

// Condition is satisfied if the event's field at Path matches any of Patterns.
type Condition struct {
	Path     []string
	Patterns []Pattern
}

// UnmarshalYAML implements yaml.Unmarshaler. Nested and dotted keys are equivalent: {meta: {domain: x}} equals {meta.domain: x}.
func (m *Match) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("must be a mapping of event fields to patterns, such as {meta.domain: en.wikipedia.org}")
	}
	// decodeYAML checks the aliases in a file, but node can also come from an environment variable.
	if err := checkAliases(node); err != nil {
		return err
	}
	return m.addConditions(nil, node)
}

// addConditions appends a condition for each scalar or list in node, which is the value of the field at path.
func (m *Match) addConditions(path []string, node *yaml.Node) error {
	if len(path) > maxMatchDepth {
		return fmt.Errorf("has a field that is more than %d levels deep", maxMatchDepth)
	}
	node = resolveAlias(node)
	switch node.Kind {
	case yaml.MappingNode:
		for _, field := range listFields(node) {
			if err := m.addConditions(slices.Concat(path, strings.Split(field.key, ".")), field.value); err != nil {
				return err
			}
		}
		return nil
	case yaml.SequenceNode:
		return m.addCondition(path, node.Content)
	default:
		return m.addCondition(path, []*yaml.Node{node})
	}
}

// addCondition appends the condition that the field at path matches any of the patterns in values.
func (m *Match) addCondition(path []string, values []*yaml.Node) error {
	condition := Condition{Path: path, Patterns: make([]Pattern, len(values))}
	fieldName := strings.Join(path, ".")
	for i, value := range values {
		value = resolveAlias(value)
		if value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" {
			return fmt.Errorf("has no value for %s; set it to a literal, a /regex/, or a list of them", fieldName)
		}
		if value.ShortTag() == "!!bool" {
			value.Value = strings.ToLower(value.Value) // YAML also allows True and TRUE, but events are JSON.
		}
		if err := condition.Patterns[i].UnmarshalText([]byte(value.Value)); err != nil {
			return fmt.Errorf("has a value for %s that %w", fieldName, err)
		}
	}
	*m = append(*m, condition)
	return nil
}
