package main

import (
	"io"

	"github.com/urfave/cli/v2"
)

// bashCompletion asks the program for its commands and flags, and leaves file names to the shell.
// It passes on the command alone, so that completing a line can never run it.
const bashCompletion = `_tableroute() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if [ "$COMP_CWORD" -eq 1 ]; then
    choices=$(SHELL=bash tableroute --generate-bash-completion)
  elif [ "${word#-}" != "$word" ]; then
    choices=$(SHELL=bash tableroute "${COMP_WORDS[1]}" - --generate-bash-completion 2>/dev/null)
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _tableroute tableroute
`

const zshCompletion = "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n" + bashCompletion

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:        "completion",
		Usage:       "print a script that completes commands and flags in a shell",
		ArgsUsage:   "bash|zsh|fish",
		Description: "Example:\n   source <(tableroute completion bash)",
		Action: func(c *cli.Context) error {
			script, err := completionScript(c.App, c.Args().First())
			if err == nil {
				_, err = io.WriteString(c.App.Writer, script)
			}
			return err
		},
	}
}

func completionScript(app *cli.App, shell string) (string, error) {
	switch shell {
	case "bash":
		return bashCompletion, nil
	case "zsh":
		return zshCompletion, nil
	case "fish":
		return app.ToFishCompletion()
	}
	return "", usagef("name a shell: bash, zsh or fish")
}
