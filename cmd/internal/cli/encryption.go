package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/keyfile"
)

const (
	keyVariable = "WINNOW_KEY"
	keyHelp     = `A key file holds 64 hexadecimal digits or 44 characters of base64, or is exactly
the 32 bytes. Make one with: openssl rand -hex 32 > store.key`
)

// addKeyFlag has the key read before any command runs. No flag takes the key itself, since others can see a command line.
func (a *app) addKeyFlag(root *cobra.Command) {
	var path string
	root.PersistentFlags().StringVar(&path, "key-file", "", "`FILE` with the key of an encrypted store; or set "+keyVariable)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch text, set := os.LookupEnv(keyVariable); {
		case cmd.GroupID == "": // help and completion
		case cmd.Flags().Changed("key-file"):
			a.key, err = keyfile.Read("key-file", path)
		case set: // even if it is empty, lest a store be made plain by mistake
			if a.key, err = keyfile.ParseText(text); err != nil {
				err = fmt.Errorf("%s %w", keyVariable, err)
			}
		}
		return err
	}
}

// keyed returns opts with the key that the command was given, if any.
func (a *app) keyed(opts winnow.Options) winnow.Options {
	opts.EncryptionKey = a.key
	return opts
}

func (a *app) changeKeyCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "change-key DIR",
		Short: "Give an encrypted store another key",
		Long: `Give an encrypted store another key, without rewriting its data. If the command
fails or is killed, exactly one of the two keys opens the store. Checkpoints and
backups keep the key that they were made with. If the old key has leaked, use
copy instead.

` + keyHelp,
		Example: `  winnow change-key ./store --key-file store.key --new-key-file next.key`,
	}
	cmd.Flags().StringVar(&path, "new-key-file", "", "`FILE` with the new key")
	_ = cmd.MarkFlagRequired("new-key-file") // the flag exists
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		key, err := keyfile.Read("new-key-file", path)
		if err == nil {
			err = withStore(args[0], a.keyed(winnow.Options{MustExist: true}), func(db *winnow.DB) error { return db.ChangeKey(key) })
		}
		if err == nil {
			a.report("Changed the key of %s. Keep the old one for older checkpoints and backups.", args[0])
		}
		return err
	}
	return cmd
}

func (a *app) copyCommand() *cobra.Command {
	var path string
	var decrypt bool
	var opts winnow.Options
	cmd := &cobra.Command{
		Use:   "copy DIR NEWDIR",
		Short: "Rewrite a store under a new key, or without one",
		Long: `Write one consistent view of a store anew, into a directory that shares nothing
with it. That encrypts a store, decrypts one, or retires a key that has leaked.
DIR is left as it is, so remove it afterwards, with its checkpoints and backups.

` + keyHelp,
		Example: `  winnow copy ./plain ./store --new-key-file store.key
  winnow copy ./store ./next --key-file store.key --new-key-file next.key
  winnow copy ./store ./plain --key-file store.key --decrypt`,
	}
	cmd.Flags().StringVar(&path, "new-key-file", "", "`FILE` with the key for the copy")
	cmd.Flags().BoolVar(&decrypt, "decrypt", false, "make a copy that is not encrypted")
	addTableFlags(cmd, &opts)
	cmd.MarkFlagsMutuallyExclusive("new-key-file", "decrypt")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		kind := "a plain"
		if cmd.Flags().Changed("new-key-file") {
			kind = "an encrypted"
			opts.EncryptionKey, err = keyfile.Read("new-key-file", path)
		} else if !decrypt {
			err = usageError(cmd, errors.New("give --new-key-file or --decrypt"))
		}
		if err == nil {
			err = a.reading(args[0], func(db *winnow.DB) error {
				return a.working("Copying", func() error { return db.Copy(cmd.Context(), args[1], &opts) })
			})
		}
		if err == nil {
			a.report("Made %s %s copy of %s, which is left as it is.", args[1], kind, args[0])
		}
		return err
	}
	return cmd
}
