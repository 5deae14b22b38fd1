// Package config reads and validates the configuration. Start with [Load] and [Config].
//
// Each section has an applyDefaultsAndValidate method, which also reads the section's secrets from the environment.
// Its errors start with a key that is relative to the section, and the caller adds the section's path with prefixError.
// An error never contains a value that may be a secret. docs/configuration-reference.md lists every key.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// maxContactBytes limits the part of the User-Agent header that the user provides.
const maxContactBytes = 200

// Config is the root of the configuration file. Every section is optional.
type Config struct {
	// Contact is the operator's email address or URL, which is included in the User-Agent header.
	// If it is empty, Wikimedia allows only 10 requests per minute.
	Contact string `yaml:"contact"`
	// Wikis holds per-wiki settings. The service accepts pages only from these wikis and from Wikimedia's.
	// The command line also works with wikis that are not listed.
	Wikis  []Wiki `yaml:"wikis"`
	Server Server `yaml:"server"`
	Store  Store  `yaml:"store"`
	// GitHub and Remote select the forge that mirrors are pushed to. At most one can be set.
	// If both are nil, mirrors are not pushed.
	GitHub *GitHub `yaml:"github"`
	Remote *Remote `yaml:"remote"`
	Alerts Alerts  `yaml:"alerts"`

	EventStreams []EventStream `yaml:"eventStreams"`
	Kafka        Kafka         `yaml:"kafka"`
	Options      Options       `yaml:"options"`
	// Rules route events to tasks. If there is an event source and Kafka is disabled, the default is
	// a mirror rule named "mirrors" that selects all topics.
	Rules     []Rule    `yaml:"rules"`
	Citations Citations `yaml:"citations"`
	JobRunner JobRunner `yaml:"jobRunner"`
	Purge     Purge     `yaml:"purge"`
	Scripts   Scripts   `yaml:"scripts"`
	Relays    []Relay   `yaml:"relays"`

	// Directory contains the configuration file. [Config.ResolvePath] resolves relative paths from it.
	Directory string `yaml:"-"`
	// Warnings describe settings that are valid, but have no effect or are probably mistakes.
	Warnings []string `yaml:"-"`
}

// FindRuleByTask returns the first rule whose TaskType is taskType, or nil if there is none.
func (c Config) FindRuleByTask(taskType string) *Rule {
	if i := slices.IndexFunc(c.Rules, func(r Rule) bool { return r.TaskType == taskType }); i >= 0 {
		return &c.Rules[i]
	}
	return nil
}

// ResolvePath returns path unchanged if it is absolute, and otherwise joins it to the directory of the configuration file.
func (c Config) ResolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Directory, path)
}

// applyDefaultsAndValidate processes every section and returns the first error.
// The order matters: the citations, jobRunner and purge sections depend on the rules with their defaults applied.
func (c *Config) applyDefaultsAndValidate() error {
	if err := CheckContact(c.Contact); err != nil {
		return fmt.Errorf("contact %w", err)
	}
	if c.GitHub != nil && c.Remote != nil {
		return errors.New("github and remote are both set, but mirrors can be pushed to only one forge; remove one of them")
	}

	var errs []error
	addError := func(path string, err error) { errs = append(errs, prefixError(path, err)) }
	addError("store", c.Store.applyDefaultsAndValidate())
	addError("server", c.Server.applyDefaultsAndValidate())
	addError("alerts", c.Alerts.applyDefaultsAndValidate())
	addError("kafka", c.Kafka.applyDefaultsAndValidate())
	addError("options", c.Options.applyDefaultsAndValidate())
	for i := range c.EventStreams {
		addError(fmt.Sprintf("eventStreams[%d]", i), c.EventStreams[i].applyDefaultsAndValidate(c.EventStreams[:i]))
	}
	for i := range c.Rules {
		addError(fmt.Sprintf("rules[%d]", i), c.Rules[i].applyDefaultsAndValidate(c.Rules[:i]))
	}
	if len(c.Rules) == 0 && c.HasSources() && !c.Kafka.IsEnabled() {
		c.Rules = []Rule{defaultMirrorRule}
	}
	for i := range c.Wikis {
		addError(fmt.Sprintf("wikis[%d]", i), c.Wikis[i].applyDefaultsAndValidate())
	}
	addError("citations", c.Citations.applyDefaultsAndValidate(c.TracksCitations()))
	addError("jobRunner", c.JobRunner.applyDefaultsAndValidate(c.FindRuleByTask(JobTask)))
	addError("purge", c.Purge.applyDefaultsAndValidate(c.Rules))
	for i := range c.Relays {
		addError(fmt.Sprintf("relays[%d]", i), c.Relays[i].applyDefaultsAndValidate(c.Relays[:i]))
	}
	addError("scripts", c.Scripts.applyDefaultsAndValidate())
	if c.GitHub != nil {
		addError("github", c.GitHub.applyDefaultsAndValidate())
	}
	if c.Remote != nil {
		addError("remote", c.Remote.applyDefaultsAndValidate())
	}
	c.addWarnings()
	return cmp.Or(errs...)
}

// CheckSecrets returns an error for the first secret that is missing from the environment.
// [Load] does not check this, because most commands use only some secrets, whereas the service requires all of them.
func (c Config) CheckSecrets() error {
	errs := []error{
		c.Server.Token.checkLoaded("server.tokenEnv", c.Server.TokenEnv),
		c.Alerts.Webhook.checkLoaded("alerts.webhookEnv", c.Alerts.WebhookEnv),
		c.CheckForgeCredentials(),
		c.CheckIntakeSecrets(),
		c.CheckPurgeCredentials(),
		c.JobRunner.Password.checkLoaded("jobRunner.passwordEnv", c.JobRunner.PasswordEnv),
	}
	if push := c.Citations.Push; push != nil {
		errs = append(errs, push.Token.checkLoaded("citations.push.tokenEnv", push.TokenEnv))
	}
	for _, entry := range c.Wikis {
		errs = append(errs, entry.CheckCredentials())
	}
	for i, relay := range c.Relays {
		errs = append(errs,
			relay.DatabaseURL.checkLoaded(fmt.Sprintf("relays[%d].databaseUrlEnv", i), relay.DatabaseURLEnv),
			relay.AMQPURL.checkLoaded(fmt.Sprintf("relays[%d].amqpUrlEnv", i), relay.AMQPURLEnv))
	}
	for i, rule := range c.Rules {
		errs = append(errs, rule.URL.checkLoaded(fmt.Sprintf("rules[%d].urlEnv", i), rule.URLEnv))
	}
	return cmp.Or(errs...)
}

// CheckIntakeSecrets is like [Config.CheckSecrets], but checks only the secrets that a standalone intake process uses.
func (c Config) CheckIntakeSecrets() error {
	if err := c.Options.Secret.checkLoaded("options.secretEnv", c.Options.SecretEnv); err != nil {
		return err
	}
	if sasl := c.Kafka.SASL; sasl != nil {
		return sasl.Password.checkLoaded("kafka.sasl.passwordEnv", sasl.PasswordEnv)
	}
	return nil
}

// prefixError prepends sectionPath to err, whose message must start with a key of that section. It returns nil if err is nil.
func prefixError(sectionPath string, err error) error {
	if err != nil {
		return fmt.Errorf("%s.%w", sectionPath, err)
	}
	return nil
}

// CheckContact returns an error if contact cannot be included in the User-Agent header.
// The caller must prepend the name of the key or flag to the message.
func CheckContact(contact string) error {
	if len(contact) > maxContactBytes || strings.ContainsFunc(contact, unicode.IsControl) {
		return fmt.Errorf("must be one line of at most %d characters, such as an email address", maxContactBytes)
	}
	return nil
}
