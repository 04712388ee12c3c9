package setting

import "strings"

// Nearest returns the valid name that a mistyped one most likely meant, or "".
func Nearest(typed string, valid []string) string {
	const longestName = 64
	if len(typed) > longestName {
		return ""
	}
	typed = strings.ToLower(typed)
	best, bestDistance := "", 1+max(1, len(typed)/3)
	for _, name := range valid {
		distance := editDistance(typed, strings.ToLower(name))
		if len(typed) >= 4 && strings.HasPrefix(name, typed) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// Suggest words the fix for a name that is not valid.
func Suggest(typed string, valid []string) string {
	if nearest := Nearest(typed, valid); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	const longestList = 40
	if len(valid) > longestList {
		return "check the spelling"
	}
	return "use one of: " + strings.Join(valid, ", ")
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	var beforeLast, last, row []int
	for i := range len(a) + 1 {
		beforeLast, last, row = last, row, make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			default:
				row[j] = 1 + min(last[j], row[j-1], last[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], 1+beforeLast[j-2])
				}
			}
		}
	}
	return row[len(b)]
}
