package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves the folder of "replay DIR --target URL" behind the flags, where the parser looks for it.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 3 || args[1] != "replay" {
		return args
	}
	takesValue := func(name string) bool {
		return slices.ContainsFunc(app.Command(args[1]).Flags, func(flag cli.Flag) bool {
			_, isBool := flag.(*cli.BoolFlag)
			return !isBool && slices.Contains(flag.Names(), name)
		})
	}
	flags := slices.Clone(args[:2])
	var others []string
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, rest, others)
		case !strings.HasPrefix(arg, "-"):
			others = append(others, arg)
		case !takesValue(strings.TrimLeft(arg, "-")):
			flags = append(flags, arg)
		case len(rest) == 1: // its value is missing, which the parser reports
			return append(flags, arg)
		default:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		}
	}
	return append(flags, others...)
}
