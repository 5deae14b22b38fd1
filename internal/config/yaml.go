package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// messageRewrites replace the YAML library's error messages, which name Go types and quote values that may be secrets.
// They are applied in order, so a specific pattern must precede a general one.
var messageRewrites = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{
		regexp.MustCompile(`^field \w+\.\S+ not found in type .*`),
		"is not a setting; a dot in the manual denotes a nested key, as in retry: {attempts: 3}",
	},
	{regexp.MustCompile(`^field .* not found in type .*`), "is not a setting"},
	{regexp.MustCompile(`(?s)^cannot construct .* into \[\].*`), "must be a list"},
	{regexp.MustCompile(`(?s)^cannot construct !!float .* into u?int\d*$`), "must be an integer"},
	{regexp.MustCompile(`^cannot construct !!str .[\d.]+. into (u?int|float)\d*$`), "must be a number, without quotes"},
	{regexp.MustCompile(`(?s)^cannot construct .* into (u?int|float)\d*$`), "must be a number"},
	{regexp.MustCompile(`(?s)^cannot construct .* into bool$`), "must be true or false"},
	{regexp.MustCompile(`(?s)^cannot construct .* into config.Duration.*`), "must be a duration such as 30s or 5m"},
	{regexp.MustCompile(`(?s)^cannot construct .* into (string|config.Secret|config.Pattern.*)$`), "must be a string; put it in quotes"},
	{regexp.MustCompile(`(?s)^cannot construct .*`), "must be a mapping of key: value pairs"},
	{regexp.MustCompile(`^mapping key .* already defined at`), "is also set at"},
	{regexp.MustCompile(`.*unknown anchor.*`), "a value that starts with * must be quoted"},
	{
		regexp.MustCompile(`.*(cannot start any token|tab character).*`),
		"indent with spaces, and quote any value that starts with a special character",
	},
}

// decodeYAML decodes text into target. Its errors name the line and, where possible, the key.
func decodeYAML(text string, target *Config) error {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		if cause := diagnoseSyntaxError(text); cause != nil {
			return cause
		}
		return rewriteYAMLError(err, &document)
	}
	if err := checkSpaces(&document); err != nil {
		return err
	}
	if err := checkAliases(&document); err != nil {
		return err
	}
	if len(document.Content) == 0 {
		return nil
	}
	return rewriteYAMLError(yaml.Load([]byte(text), target, yaml.WithKnownFields()), &document)
}

// rewriteYAMLError applies messageRewrites to an error of the YAML library, and prepends its line and its key in document.
// It returns any other error, including nil, unchanged.
func rewriteYAMLError(err error, document *yaml.Node) error {
	loadError, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	message := loadError.Message
	for _, rewrite := range messageRewrites {
		message = rewrite.pattern.ReplaceAllString(message, rewrite.replacement)
	}
	keyPath := findKeyPath(document, loadError.Mark)
	return fmt.Errorf("line %d: %s", loadError.Mark.Line, strings.TrimLeft(keyPath+" "+message, ". "))
}

// findKeyPath returns the path from node to its last descendant that starts at or before position, such as ".wikis[0].url".
func findKeyPath(node *yaml.Node, position yaml.Mark) string {
	path := ""
	for i, child := range node.Content {
		if child.Line > position.Line || child.Line == position.Line && child.Column > position.Column {
			break
		}
		path = findKeyPath(child, position)
		switch node.Kind {
		case yaml.MappingNode:
			key := node.Content[i-i%2] // The children of a mapping alternate between keys and values.
			path = "." + key.Value + path
		case yaml.SequenceNode:
			path = fmt.Sprintf("[%d]%s", i, path)
		}
	}
	return path
}
