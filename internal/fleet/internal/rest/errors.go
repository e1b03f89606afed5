package rest

import (
	"encoding/json"
	"strings"

	"cherry-autoscaler/internal/cherry"
)

// maxMessage keeps an API message short enough for an event.
const maxMessage = 400

func decodeError(status int, body []byte, secrets []string) *cherry.Error {
	var wire struct {
		Message string `json:"message"`
	}
	_ = json.Unmarshal(body, &wire) // The status alone will do when the body is HTML or empty.
	message := wire.Message
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[hidden]")
		}
	}
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return &cherry.Error{Status: status, Message: message}
}
