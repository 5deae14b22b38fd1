package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The values of Rule.TaskType.
const (
	JobTask       = "job"
	PurgeTask     = "purge"
	MirrorTask    = "mirror"
	CitationsTask = "citations"
	LuaTask       = "lua"
	WebhookTask   = "webhook"
	CountTask     = "count"
)

// The task types of internal rules, which a configuration cannot name.
const (
	CacheTask = "cache"
	PushTask  = "push"
)

var taskTypes = []string{JobTask, PurgeTask, MirrorTask, CitationsTask, LuaTask, WebhookTask, CountTask}

// timburrJobTask is timburr's name for JobTask.
const timburrJobTask = "job-runner"

// IntakeRule is the name of the built-in rule that routes the intake's events to other rules, or forwards them to Kafka.
const IntakeRule = "intake"

const (
	defaultRuleConcurrency = 8
	maxRuleConcurrency     = 1000
	defaultRateInterval    = time.Second
	defaultRuleTimeout     = 3 * time.Minute
	minRuleTimeout         = 100 * time.Millisecond
)

// Rule selects events and defines the task that processes them.
type Rule struct {
	// Name identifies the rule. It is required and must be unique.
	Name string `yaml:"name"`
	// Topic is shorthand for a Topics list with one element. It is ignored if Topics is set.
	Topic Pattern `yaml:"topic"`
	// Topics selects the events whose topic matches any of the patterns. The default is Topic, and one of the two is required.
	Topics []Pattern `yaml:"topics"`
	// ExcludeTopics excludes the events whose topic matches any of the patterns.
	ExcludeTopics []Pattern `yaml:"excludeTopics"`
	// Match, if set, selects only the events that satisfy all its conditions.
	Match Match `yaml:"match"`
	// MatchNot, if set, excludes the events that satisfy all its conditions.
	MatchNot Match `yaml:"matchNot"`

	// Filter is accepted for compatibility with timburr, which does not evaluate it either.
	Filter Ignored `yaml:"filter"`

	// TaskType selects the task. The default is [JobTask].
	TaskType string `yaml:"taskType"`
	// Concurrency is the maximum number of events in progress. The default is 8. For citations and lua rules it is always 1.
	Concurrency int `yaml:"concurrency"`
	// RateLimit is the maximum number of events that start per RateInterval. If it is zero or negative, there is no limit.
	RateLimit int `yaml:"rateLimit"`
	// RateInterval is the interval that RateLimit applies to. The default is 1s.
	RateInterval Duration `yaml:"rateInterval"`
	// Timeout limits one attempt. The default is 3m.
	Timeout Duration `yaml:"timeout"`
	// Retry is the retry policy for failed events.
	Retry Retry `yaml:"retry"`

	// Script is the path of the script that a lua rule runs. Such a rule requires it.
	Script string `yaml:"script"`
	// URL receives the events of a webhook rule. Such a rule requires it or URLEnv.
	URL Secret `yaml:"url"`
	// URLEnv names an environment variable that overrides URL.
	URLEnv string `yaml:"urlEnv"`
	// Headers are added to each request of a webhook rule.
	Headers Headers `yaml:"headers"`
}

// defaultMirrorRule is used if the configuration has an event source other than Kafka, and no rules.
var defaultMirrorRule = Rule{
	Name:     "mirrors",
	TaskType: MirrorTask,
	Topics:   []Pattern{{Text: "/./", Regexp: regexp.MustCompile(".")}},
}.WithDefaults()

// MatchesTopic reports whether topic matches Topics and does not match ExcludeTopics.
// An empty Topics list, which only built-in rules have, matches every topic.
func (r Rule) MatchesTopic(topic string) bool {
	matches := func(p Pattern) bool { return p.Matches(topic) }
	return (len(r.Topics) == 0 || slices.ContainsFunc(r.Topics, matches)) && !slices.ContainsFunc(r.ExcludeTopics, matches)
}

// WithDefaults returns a copy of r in which unset fields, other than TaskType, have their default values.
func (r Rule) WithDefaults() Rule {
	if len(r.Topics) == 0 && r.Topic.Text != "" {
		r.Topics = []Pattern{r.Topic}
	}
	r.Concurrency = cmp.Or(r.Concurrency, defaultRuleConcurrency)
	r.RateInterval.setDefault(defaultRateInterval)
	r.Timeout.setDefault(defaultRuleTimeout)
	r.Retry.applyDefaults()
	return r
}

// namePattern defines the valid names of rules and relays.
var namePattern = regexp.MustCompile(`^\w[\w.-]{0,99}$`)

var errInvalidName = errors.New("name must have 1 to 100 letters, digits, dots, hyphens or underscores, " +
	"and must not start with a dot or a hyphen")

func hasRuleNamed(rules []Rule, name string) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.Name == name })
}

func (r *Rule) applyDefaultsAndValidate(previousRules []Rule) error {
	if r.TaskType == "" || r.TaskType == timburrJobTask {
		r.TaskType = JobTask
	}
	if r.TaskType == CitationsTask || r.TaskType == LuaTask {
		if r.Concurrency > 1 {
			return fmt.Errorf("concurrency must be 1 for taskType: %s, which processes events in order and in batches", r.TaskType)
		}
		r.Concurrency = 1
	}
	*r = r.WithDefaults()
	r.URL.loadFromEnvironment(r.URLEnv)
	return r.validate(previousRules)
}

func (r *Rule) validate(previousRules []Rule) error {
	lacksSlashes := func(p Pattern) bool { return p.isLiteralContainingAny(`*^$\|`) }
	switch {
	case !namePattern.MatchString(r.Name):
		return errInvalidName
	case r.Name == IntakeRule || r.Name == PushRule:
		return fmt.Errorf("name %s is reserved for a built-in rule", r.Name)
	case hasRuleNamed(previousRules, r.Name):
		return fmt.Errorf("name %s is already used by another rule", r.Name)
	case len(r.Topics) == 0:
		return errors.New("topic or topics is required")
	case slices.ContainsFunc(slices.Concat(r.Topics, r.ExcludeTopics), lacksSlashes):
		return errors.New(`topic must be a topic name, or a regular expression between slashes, such as /^mediawiki\.job\./`)
	case !slices.Contains(taskTypes, r.TaskType):
		return fmt.Errorf("taskType is %q, but must be one of %s", r.TaskType, strings.Join(taskTypes, ", "))
	case r.Concurrency < 1 || r.Concurrency > maxRuleConcurrency:
		return fmt.Errorf("concurrency must be from 1 to %d", maxRuleConcurrency)
	}
	if err := r.Timeout.checkMinimum("timeout", minRuleTimeout); err != nil {
		return err
	}
	if err := r.validateTaskSettings(); err != nil {
		return err
	}
	return prefixError("retry", r.Retry.validate())
}

// validateTaskSettings checks the keys that apply to only one task type.
func (r *Rule) validateTaskSettings() error {
	hasURL := r.URL.isConfigured(r.URLEnv)
	switch {
	case r.TaskType == LuaTask && r.Script == "":
		return errors.New("script is required for taskType: lua")
	case r.TaskType != LuaTask && r.Script != "":
		return errors.New("script requires taskType: lua")
	case r.TaskType != WebhookTask && (hasURL || r.Headers != nil):
		return errors.New("url and headers require taskType: webhook")
	case r.TaskType == WebhookTask && !hasURL:
		return errors.New("url or urlEnv is required for taskType: webhook")
	case r.URL != "" && !isHTTPURL(r.URL):
		return errors.New("url must be an HTTP or HTTPS URL")
	}
	return r.Headers.validate()
}
