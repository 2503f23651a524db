package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/safehttp/safehttp/preview"
)

// printCard writes the main fields of one link's card as JSON.
func printCard(ctx context.Context, out io.Writer, previews *preview.Client, args []string) error {
	if len(args) != 1 {
		return errors.New("usage: linkpreview [-listen ADDRESS | URL]")
	}
	card, err := previews.Get(ctx, args[0])
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(struct {
		URL         string `json:"url"`
		Title       string `json:"title"`
		Description string `json:"description,omitempty"`
		Image       string `json:"image,omitempty"`
	}{card.URL, card.Title, card.Description, card.ImageURL})
}
