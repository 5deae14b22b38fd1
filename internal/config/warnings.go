package config

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Ignored is the type of a timburr key that wikiflow accepts but does not use. It is true if the key has any non-empty value.
type Ignored bool

// UnmarshalYAML implements yaml.Unmarshaler.
func (i *Ignored) UnmarshalYAML(node *yaml.Node) error {
	*i = node.Value != "" || len(node.Content) > 0
	return nil
}

// addWarnings appends a warning for each setting that has no effect or is probably a mistake.
func (c *Config) addWarnings() {
	if c.Options.Logstash {
		c.addWarning("options.logstash has no effect; set options.listen to receive events directly from EventBus")
	}
	if c.Options.MetadataWatchGroupID {
		c.addWarning("options.metadataWatchGroupID has no effect, because the consumer group of each rule discovers new topics")
	}
	if slices.ContainsFunc(c.Rules, func(r Rule) bool { return bool(r.Filter) }) {
		c.addWarning("rules[].filter has no effect, as in timburr; use match and matchNot to select events")
	}
	c.addDuplicateJobWarnings()
	if len(c.Rules) > 0 && !c.HasSources() {
		c.addWarning("the rules will receive no events, because none of kafka, options.listen, eventStreams and wikis[].poll is set")
	}
}

// addDuplicateJobWarnings warns about each literal topic of a job rule that another job rule also selects.
// It skips rules with match or matchNot, because those conditions may divide the events between the rules.
func (c *Config) addDuplicateJobWarnings() {
	runsAllJobs := func(r Rule) bool { return r.TaskType == JobTask && len(r.Match) == 0 && len(r.MatchNot) == 0 }
	for i, rule := range c.Rules {
		for _, topic := range rule.Topics {
			if !runsAllJobs(rule) || topic.Regexp != nil || !rule.MatchesTopic(topic.Text) {
				continue
			}
			for j, other := range c.Rules {
				if i != j && runsAllJobs(other) && other.MatchesTopic(topic.Text) {
					c.addWarning(fmt.Sprintf("the jobs of %s run twice, because rules %s and %s both select that topic; "+
						"add it to the excludeTopics of %[3]s", topic.Text, rule.Name, other.Name))
				}
			}
		}
	}
}

func (c *Config) addWarning(message string) { c.Warnings = append(c.Warnings, message) }

// CheckUnusedSections returns an error if jobRunner or purge is configured but no rule uses it, because jobs or purges
// would then never run. [Load] does not check this, because the purge command needs no rule.
func (c Config) CheckUnusedSections() error {
	if c.JobRunner.hasEndpoint() && c.FindRuleByTask(JobTask) == nil {
		return errors.New("jobRunner is set, but no rule runs jobs; " +
			`remove it, or add under rules: {name: jobs, topic: /^mediawiki\.job\./}`)
	}
	if len(c.Purge.Entries) > 0 && c.FindRuleByTask(PurgeTask) == nil {
		return errors.New("purge is set, but no rule has taskType: purge; " +
			"remove it, or add under rules: {name: purge, topic: cdn-url-purges, taskType: purge}")
	}
	return nil
}
