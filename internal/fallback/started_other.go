//go:build !linux && !darwin

package fallback

import (
	"errors"
	"time"
)

func startTime(int) (time.Time, error) {
	return time.Time{}, errors.New("this system does not tell when it started")
}
