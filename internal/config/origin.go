package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tableroute/tableroute/internal/dburl"
	"github.com/tableroute/tableroute/routing"
)

// Origin is a source server with a name.
type Origin struct {
	Name   string    `toml:"name"`
	Source dburl.URL `toml:"source"`
	// StartAt is where follow starts in the log, in place of a copy.
	StartAt string `toml:"start-at"`
}

// Servers returns the source servers to follow: the origins or, if there are none, source under the name origin.
// If origin names one of the origins, it is the only one.
func (c *Config) Servers() []Origin {
	if i := slices.Index(c.originNames(), c.Origin); i >= 0 {
		return c.Origins[i : i+1]
	}
	if len(c.Origins) > 0 || c.Source.Address == "" {
		return c.Origins
	}
	return []Origin{{c.Origin, c.Source, c.Follow.StartAt}}
}

func (c *Config) originNames() (names []string) {
	for _, origin := range c.Origins {
		names = append(names, origin.Name)
	}
	return names
}

// RouterFor is [Config.Router] for a command, and refuses what that command cannot honour.
// Unless the command is follow, it also takes Origin and Source from the origins, where those tell.
func (c *Config) RouterFor(command string) (*routing.Router, error) {
	if command != "follow" {
		c.chooseOrigin()
	}
	router, err := c.Router()
	if err != nil {
		return nil, err
	}
	if err := c.checkPolicies(command); err != nil {
		return nil, err
	}
	if command == "follow" {
		return router, c.checkFollowed(router)
	}
	// With no server to look at, check only reads the rules, and it has done so for every origin.
	readsOnlyRules := command == "status" || command == "check" && c.Source.Address == "" && !c.Check.Adopt
	switch {
	case c.Origin != "" || readsOnlyRules:
	case len(c.Origins) > 0:
		return nil, fmt.Errorf("%s acts for one origin; give --origin with one of %s",
			command, strings.Join(c.originNames(), ", "))
	case router.NeedsOrigin():
		return nil, errors.New("the rules depend on the source server's name; give --origin")
	}
	return router, nil
}

func (c *Config) chooseOrigin() {
	if c.Origin == "" && len(c.Origins) == 1 {
		c.Origin = c.Origins[0].Name
	}
	if i := slices.Index(c.originNames(), c.Origin); i >= 0 && c.Source.Address == "" {
		c.Source = c.Origins[i].Source
	}
}

func (c *Config) checkFollowed(router *routing.Router) error {
	for i, origin := range c.Origins {
		if origin.Source.Address == "" {
			return c.file.fault(keyPath{"origins", strconv.Itoa(i), "source"}, "",
				fmt.Errorf(`the origin %s has no server; add source = "mysql://user@host:port"`, origin.Name))
		}
	}
	switch {
	case len(c.Origins) > 0 && c.Source.Address != "":
		return errors.New("follow takes its servers from [[origins]] or from --source; give only one of them")
	case len(c.Origins) > 0 && c.Follow.StartAt != "":
		return errors.New("--start-at is for --source; write start-at under the [[origins]] that it is for")
	case len(c.Origins) == 0 && c.Origin == "" && router.NeedsOrigin():
		return errors.New("the rules depend on the source server's name; give its name and source under [[origins]], " +
			"or give --origin")
	}
	return nil
}

// policyKeys are the keys of a rule that only some commands can honour.
var policyKeys = []struct {
	key       string
	isSet     func(Dispatcher) bool
	refusedBy []string
	instead   string
}{
	{"history-table", func(d Dispatcher) bool { return d.HistoryTable != "" },
		[]string{"relay", "events"}, "tableroute follow, apply or serve"},
	{"merge", func(d Dispatcher) bool { return d.Merge },
		[]string{"serve", "relay", "events"}, "tableroute follow or apply"},
	{"conflict", func(d Dispatcher) bool { return d.Conflict != "" },
		[]string{"serve", "relay", "events"}, "tableroute follow or apply"},
}

func (c *Config) checkPolicies(command string) error {
	applies := func(d Dispatcher) bool { return len(d.Origin) == 0 || slices.Contains(d.Origin, c.Origin) }
	for _, policy := range policyKeys {
		if i := slices.IndexFunc(c.Shadow.Dispatchers, policy.isSet); i >= 0 {
			return c.file.fault(keyPath{"shadow", "dispatchers", strconv.Itoa(i), policy.key}, "",
				fmt.Errorf("a shadow's rule cannot have %s; remove it", policy.key))
		}
		i := slices.IndexFunc(c.Sink.Dispatchers, func(d Dispatcher) bool { return policy.isSet(d) && applies(d) })
		if i >= 0 && slices.Contains(policy.refusedBy, command) {
			return c.file.fault(keyPath{"sink", "dispatchers", strconv.Itoa(i), policy.key}, "",
				fmt.Errorf("%s cannot honour %s; use %s, or remove the key", command, policy.key, policy.instead))
		}
	}
	return nil
}
