# SPDX-License-Identifier: LGPL-2.1-or-later
# Turns the JSON files that it is given into the C array that table_files.h declares.
BEGIN {
	print "#include \"event/table_files.h\""
	print "const struct builtin_table builtin_tables[] = {"
}
FNR == 1 {
	name = FILENAME
	sub(/.*\//, "", name)
	printf "%s{ \"%s\",\n", (NR > 1 ? "},\n" : ""), name
}
{
	gsub(/[\\"]/, "\\\\&")
	print "\"" $0 "\\n\""
}
END {
	print "},\n{},\n};"
}
