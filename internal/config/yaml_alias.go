package config

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// maxExpandedBytes limits the total size of a document's keys and values after all aliases are expanded.
const maxExpandedBytes = 1 << 20

// aliasChecker measures a document with its aliases expanded. The YAML library's own limit does not cover the types
// that walk nodes themselves, such as Match.
type aliasChecker struct {
	expandedBytes int
	// ancestors contains the anchored nodes on the path from the root to the current node.
	ancestors map[*yaml.Node]bool
}

// checkAliases rejects an alias that is inside its own anchor, and aliases that expand beyond maxExpandedBytes.
func checkAliases(root *yaml.Node) error {
	checker := aliasChecker{ancestors: map[*yaml.Node]bool{}}
	return checker.visitNode(root, nil)
}

// visitNode adds the size of node and its descendants to expandedBytes. outerAlias is the outermost alias that is being
// expanded, or nil. The size limit error reports its line.
func (c *aliasChecker) visitNode(node, outerAlias *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		if c.ancestors[node.Alias] {
			return fmt.Errorf("line %d: the alias *%.50s is inside the value of its own anchor; remove it", node.Line, node.Value)
		}
		return c.visitNode(node.Alias, cmp.Or(outerAlias, node))
	}
	c.expandedBytes += len(node.Value) + 1
	if outerAlias != nil && c.expandedBytes > maxExpandedBytes {
		return fmt.Errorf("line %d: the alias *%.50s expands the configuration beyond the limit of %d MiB; use fewer nested aliases",
			outerAlias.Line, outerAlias.Value, maxExpandedBytes>>20)
	}
	if node.Anchor != "" {
		c.ancestors[node] = true
		defer delete(c.ancestors, node)
	}
	for _, child := range node.Content {
		if err := c.visitNode(child, outerAlias); err != nil {
			return err
		}
	}
	return nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNotMapping(node *yaml.Node) bool { return resolveAlias(node).Kind != yaml.MappingNode }

type mappingField struct {
	key   string
	value *yaml.Node
}

// listFields returns the fields of a mapping, followed by those of its merge keys (<<) that it does not override.
func listFields(mapping *yaml.Node) []mappingField {
	var fields []mappingField
	var mergedMappings []*yaml.Node
	hasKey := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolveAlias(pair[0]), resolveAlias(pair[1])
		isMergeKey := key.ShortTag() == "!!merge"
		switch {
		case isMergeKey && value.Kind == yaml.MappingNode:
			mergedMappings = append(mergedMappings, value)
		case isMergeKey && value.Kind == yaml.SequenceNode && !slices.ContainsFunc(value.Content, isNotMapping):
			mergedMappings = append(mergedMappings, value.Content...)
		default:
			fields = append(fields, mappingField{key.Value, value})
			hasKey[key.Value] = true
		}
	}
	for _, merged := range mergedMappings {
		for _, field := range listFields(resolveAlias(merged)) {
			if !hasKey[field.key] {
				fields = append(fields, field)
				hasKey[field.key] = true
			}
		}
	}
	return fields
}
