package gate

// attemptSlots only bounds memory here: Windows has no low limit on open files.
func attemptSlots() int { return 1024 }
