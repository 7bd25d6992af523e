package engine

import "context"

// EraseHistory removes every log that has a write from before the call.
func (e *Engine) EraseHistory(ctx context.Context) error {
	return e.change(ctx, func(ctx context.Context) error {
		if err := e.Committer.Flush(ctx); err != nil {
			return err
		}
		return e.Tree.EraseHistory(ctx)
	})
}
