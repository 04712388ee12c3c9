package config

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// parse returns the root of the text's one document, or nil after an error.
func (l *loader) parse(raw []byte) *yaml.Node {
	if len(raw) > MaxSize {
		l.errorf(l.document, "the configuration is over the limit of %d MiB", MaxSize>>20)
		return nil
	}
	text := toUTF8(raw)
	if !l.checkCharacters(text) {
		return nil
	}
	reader, err := yaml.NewLoader(strings.NewReader(jsonAsYAML(text)))
	var root *yaml.Node
	for err == nil {
		var document yaml.Node
		if err = reader.Load(&document); err != nil || len(document.Content) == 0 || isBlank(document.Content[0]) {
			continue
		}
		if root != nil {
			l.errorf(l.at(&document), "a second document starts here, and would be ignored; remove the --- and join the two")
			return nil
		}
		root = document.Content[0]
	}
	switch {
	case !errors.Is(err, io.EOF):
		l.syntaxError(text, err)
		return nil
	case root == nil:
		l.errorf(l.document, "the configuration is empty; start it with probes: and list the targets below")
	}
	return root
}

func isBlank(node *yaml.Node) bool { return isNull(node) && node.Value == "" }

// toUTF8 decodes UTF-16, with or without a byte order mark, as PowerShell and Notepad write it.
func toUTF8(raw []byte) string {
	var order binary.ByteOrder
	switch {
	case len(raw) < 2:
	case bytes.HasPrefix(raw, []byte{0xff, 0xfe}) || (raw[0] != 0 && raw[1] == 0):
		order = binary.LittleEndian
	case bytes.HasPrefix(raw, []byte{0xfe, 0xff}) || (raw[0] == 0 && raw[1] != 0):
		order = binary.BigEndian
	}
	text := string(raw)
	if order != nil {
		units := make([]uint16, len(raw)/2)
		for i := range units {
			units[i] = order.Uint16(raw[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	return strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a") // DOS's end-of-file mark
}

// checkCharacters finds what the parser would report without a line, or take silently for text.
func (l *loader) checkCharacters(text string) bool {
	number := 0
	for line := range strings.Lines(text) {
		number++
		indent, letters := true, []rune(line)
		for column, char := range letters {
			problem := ""
			switch {
			case char == utf8.RuneError && !utf8.ValidString(line):
				problem = "this is not UTF-8; save the file as UTF-8"
			case unicode.IsControl(char) && !unicode.IsSpace(char):
				problem = fmt.Sprintf("a control character (%U) stands here; remove it", char)
			case char == '\u00a0' && (indent || isJustAKey(letters[:column])):
				problem = "a no-break space stands here, as pasted from a web page; use a plain space"
			case number == 1 && strings.HasPrefix(line, "```"):
				problem = "this is a Markdown fence; remove the lines with ```"
			}
			if problem != "" {
				l.errorf(fmt.Sprintf("%s:%d:%d", l.document, number, column+1), "%s", problem)
				return false
			}
			indent = indent && char == ' '
		}
	}
	return true
}

// isJustAKey reports whether the start of a line is a key and its colon, or a list's dash.
func isJustAKey(start []rune) bool {
	const longestKey = 80
	if len(start) > longestKey {
		return false
	}
	key, hasColon := strings.CutSuffix(strings.TrimLeft(string(start), " -"), ":")
	return key == "" || (hasColon && isVariableName(key))
}

// jsonAsYAML rewrites the little of JSON that the YAML parser refuses: tabs between tokens, and surrogate pairs.
func jsonAsYAML(text string) string {
	if !strings.ContainsAny(text, "\t\\") || !json.Valid([]byte(text)) {
		return text
	}
	escapes := regexp.MustCompile(`\\\\|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)
	return escapes.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(escape string) string {
		if escape == `\\` {
			return escape
		}
		high, _ := strconv.ParseInt(escape[2:6], 16, 32)
		low, _ := strconv.ParseInt(escape[8:], 16, 32)
		return fmt.Sprintf(`\U%08x`, utf16.DecodeRune(rune(high), rune(low)))
	})
}

// syntaxError rewords the parser's error, which can quote a value.
func (l *loader) syntaxError(text string, err error) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		l.errorf(l.document, "this is not YAML that can be read; check its nesting and its aliases")
		return
	}
	at := l.at(&yaml.Node{Line: failure.Mark.Line, Column: failure.Mark.Column})
	var line, context string
	if lines := strings.Split(text, "\n"); failure.Mark.Line >= 1 && failure.Mark.Line <= len(lines) {
		line = lines[failure.Mark.Line-1]
	}
	if begun := failure.ContextMark.Line; begun > 0 && begun != failure.Mark.Line {
		context = fmt.Sprintf(", in what starts on line %d", begun)
	}
	switch says := func(words string) bool { return strings.Contains(failure.Message, words) }; {
	case strings.HasPrefix(strings.TrimLeft(line, " -"), "\t") || says("tab character"):
		l.errorf(at, "YAML does not allow a tab here; indent with spaces")
	case says("anchor") || says("alias") || strings.Contains(failure.ContextMsg, "alias") || strings.Contains(failure.ContextMsg, "anchor"):
		l.errorf(at, "a value that starts with * or & is an alias or an anchor, and this one is not valid; if it is text, put it in quotes")
	case says(" tag") || failure.Stage == yaml.ResolverStage:
		l.errorf(at, tagAdvice)
	case regexp.MustCompile(`(?m)^\s*//`).MatchString(text):
		l.errorf(at, commentAdvice)
	case strings.ContainsAny(line, curlyQuotes):
		l.errorf(at, curlyAdvice)
	case strings.Contains(line, "${") && strings.Contains(failure.ContextMsg, "flow"):
		l.errorf(at, `inside { } or [ ], a value with ${VAR} needs quotes: "${VAR}"`)
	case says("escape") || says("hexdecimal") || says("hexadecimal"):
		l.errorf(at, `a \ inside double quotes starts an escape, and this one is not valid; use single quotes`)
	default:
		l.errorf(at, "not valid YAML: %s%s; check the indentation, and put quotes round a value that has : # { [ or @", failure.Message, context)
	}
}

const (
	curlyQuotes   = "\u2018\u2019\u201c\u201d\u201e"
	curlyAdvice   = `a curly quote stands here, which YAML takes for text; use a straight one (" or ')`
	commentAdvice = "a // comment is neither JSON nor YAML; start it with # instead"
	tagAdvice     = "a value that starts with ! is a YAML tag; if it is text, put it in quotes"
)
