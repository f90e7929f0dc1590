package text

import "strings"

// PlainYAMLFault rewords the one complaint of the YAML parsers that is both common and no help in finding its cause.
func PlainYAMLFault(message string) string {
	return strings.Replace(message, "found character that cannot start any token", "found a tab as indentation, or a value that starts with `, @ or %", 1)
}
