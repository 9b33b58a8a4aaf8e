# `java` and `javac` as commands: the JDK's own, with options that fit the sandbox's limits.
# The user's arguments come last, so they win.
tool=${0##*/}
for option in $LLM_SANDBOX_JVM_OPTIONS; do
	[ "$tool" = java ] || option=-J$option
	set -- "$option" "$@"
done
exec "$JAVA_HOME/bin/$tool" "$@"
