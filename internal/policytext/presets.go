package policytext

import (
	"errors"

	"github.com/safehttp/safehttp"
)

// PresetNames lists the names that [Preset] knows, for a message.
const PresetNames = "default, webhook, preview, media or agent"

// Preset returns the policy with the given name.
func Preset(name string) (safehttp.Policy, error) {
	switch name {
	case "default":
		return safehttp.Policy{}, nil
	case "webhook":
		return safehttp.WebhookPolicy(), nil
	case "preview":
		return safehttp.PreviewPolicy(), nil
	case "media":
		return safehttp.MediaPolicy(), nil
	case "agent":
		return safehttp.AgentPolicy(), nil
	}
	return safehttp.Policy{}, errors.New("write " + PresetNames)
}
