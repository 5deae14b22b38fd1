package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	overridePrefix = "TIMBURR_"
	// maxIndexBits limits a list index in a variable name to 255, because the list is extended up to that index.
	maxIndexBits = 8
)

var errUnknownKey = errors.New("does not correspond to a configuration key")

// absentSectionError means that a variable names a valid key inside an optional section that is not configured.
type absentSectionError struct {
	// keys is the path of the section, such as ["kafka", "tls"].
	keys []string
}

func (e *absentSectionError) Error() string {
	variableName := overridePrefix + strings.ToUpper(strings.Join(e.keys, "_"))
	return fmt.Sprintf("the configuration has no %s section; add the section to the file, or set %s='{}'",
		strings.Join(e.keys, "."), variableName)
}

// applyOverrides sets the key that each TIMBURR_ variable in environment names. For example, TIMBURR_RULES_0_RATELIMIT
// sets rules[0].rateLimit. environment has the format of os.Environ.
func (c *Config) applyOverrides(environment []string) error {
	// Sorting by name sets a list or section before its elements, so that the more specific variable takes precedence.
	for _, variable := range slices.SortedFunc(slices.Values(environment), compareVariableNames) {
		name, value, _ := strings.Cut(variable, "=")
		path, isOverride := strings.CutPrefix(name, overridePrefix)
		if !isOverride || value == "" {
			continue
		}
		err := setValueAtPath(reflect.ValueOf(c).Elem(), strings.Split(path, "_"), value)
		_, isSectionAbsent := errors.AsType[*absentSectionError](err)
		switch {
		case isSectionAbsent:
			c.addWarning(name + " has no effect: " + err.Error())
		case errors.Is(err, errUnknownKey):
			if !isKubernetesServiceVariable(name) {
				c.addWarning(name + " has no effect: it " + err.Error())
			}
		case err != nil:
			return fmt.Errorf("%s %w", name, err)
		}
	}
	return nil
}

// compareVariableNames orders two NAME=VALUE strings by name.
func compareVariableNames(a, b string) int {
	nameA, _, _ := strings.Cut(a, "=")
	nameB, _, _ := strings.Cut(b, "=")
	return strings.Compare(nameA, nameB)
}

// isKubernetesServiceVariable reports whether name looks like one of the variables that Kubernetes sets for a service
// named timburr, such as TIMBURR_PORT and TIMBURR_SERVICE_HOST.
func isKubernetesServiceVariable(name string) bool {
	return strings.Contains(name, "_PORT") || strings.Contains(name, "_SERVICE_")
}

// setValueAtPath parses value into the descendant of setting at path. Each element of path is a case-insensitive YAML key
// or a list index. It returns errUnknownKey if path does not exist, and an absentSectionError if it exists but
// leads through a nil pointer.
func setValueAtPath(setting reflect.Value, path []string, value string) error {
	switch {
	case len(path) == 0:
		return setValue(setting, value)
	case setting.Kind() == reflect.Pointer && !setting.IsNil():
		return setValueAtPath(setting.Elem(), path, value)
	case setting.Kind() == reflect.Pointer:
		// A temporary section distinguishes a valid key from a misspelled one.
		if err := setValueAtPath(reflect.New(setting.Type().Elem()), path, value); !errors.Is(err, errUnknownKey) {
			return &absentSectionError{}
		}
	case setting.Kind() == reflect.Struct:
		for field, fieldValue := range setting.Fields() {
			if key := field.Tag.Get("yaml"); key != "-" && key != "" && strings.EqualFold(key, path[0]) {
				err := setValueAtPath(fieldValue, path[1:], value)
				if absent, ok := errors.AsType[*absentSectionError](err); ok {
					absent.keys = slices.Insert(absent.keys, 0, key)
				}
				return err
			}
		}
	case setting.Kind() == reflect.Slice:
		if index, err := strconv.ParseUint(path[0], 10, maxIndexBits); err == nil {
			return setListElement(setting, int(index), path[1:], value)
		}
	}
	return errUnknownKey
}

// setListElement calls setValueAtPath for list[index]. If that succeeds, a list that is too short is extended with zero values.
func setListElement(list reflect.Value, index int, path []string, value string) error {
	missingCount := max(index+1-list.Len(), 0)
	extended := reflect.AppendSlice(list, reflect.MakeSlice(list.Type(), missingCount, missingCount))
	if err := setValueAtPath(extended.Index(index), path, value); err != nil {
		return err
	}
	list.Set(extended)
	return nil
}

// kindNameReplacer translates the names of Go's kinds for error messages.
var kindNameReplacer = strings.NewReplacer(
	"int64", "integer", "int", "integer", "float64", "number", "slice", "list", "struct", "mapping", "ptr", "value for this key")

// setValue parses value into setting. Strings and text unmarshalers receive value verbatim, and other types parse it as YAML.
func setValue(setting reflect.Value, value string) error {
	if unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](setting.Addr()); ok {
		return unmarshaler.UnmarshalText([]byte(value))
	}
	if setting.Kind() == reflect.String {
		setting.SetString(value)
		return nil
	}
	if err := yaml.Load([]byte(value), setting.Addr().Interface(), yaml.WithKnownFields()); err != nil {
		// The parser's error is discarded because it quotes value, which may be a secret.
		return errors.New("must be a valid YAML " + kindNameReplacer.Replace(setting.Kind().String()))
	}
	return nil
}
