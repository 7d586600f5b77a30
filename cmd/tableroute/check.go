package main

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "validate the rules",
		Description: "Example:\n   tableroute check --config routes.toml",
		Flags:       withSharedFlags(),
		Action: action(func(in invocation) error {
			_, err := fmt.Fprintf(in.App.Writer, "The config is valid: %d rules.\n", len(in.router.Rules()))
			return err
		}),
	}
}
