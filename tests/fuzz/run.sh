#!/bin/sh
# Builds the libFuzzer targets under ASan and UBSan, and runs them from a fixed seed.
# Usage: tests/fuzz/run.sh [SECONDS_EACH [TARGET...]]. Needs Clang and its runtime libraries.
# An input that fails is left in the directory that the last line names.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
top=$here/../..
seconds=${1:-3}
[ $# -gt 1 ] && shift || set -- to_agent from_agent receiver layer snapshot image_layer image_layout proxy e2b
cd "$(mktemp -d)"
trap 'echo "the fuzzers failed: see $PWD" >&2' EXIT

cc() {
	"${CLANG:-clang}" -std=gnu11 -D_GNU_SOURCE -g -O1 -Wall -Wextra -Werror \
		-Wno-missing-field-initializers \
		-I"$top/include" -I"$top/src" -fsanitize=address,undefined -fno-sanitize-recover=all "$@"
}

seed_layouts() {
	platform='"os":"linux","architecture":"'$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')'"'
	config='{'$platform',"config":{"Env":["A=1"]},"rootfs":{"diff_ids":["sha256:@"]}}'
	blob='"digest":"sha256:@"'
	tag='"annotations":{"org.opencontainers.image.ref.name":"t"}'
	printf '%s\0' "$config" '[{"Config":"config","RepoTags":["t"],"Layers":["l"]}]' >docker
	printf '%s\0' "$config" '{"config":{'"$blob"'},"layers":[{'"$blob"'}]}' \
		'{"manifests":[{'"$blob,$tag"',"platform":{'"$platform"'}}]}' >oci
}

seed_e2b() {
	printf '\0\0\0\0\0\7{"a":1}\0\0\0\0\2{}' >stream
	printf '\1{"templateID":"t","timeout":1,"envVars":{"A":"b"},"memoryMB":1,%s}' \
		'"allow_internet_access":false,"network":{"denyOut":["0.0.0.0/0"]},"iam":{"a":[]}' >settings
	printf '\2boundary="b"\0--b\r\nC: filename="a%%22\\\\"\r\n\r\nx\r\n--b--' >form
	{ printf '\3' && head -c 299990 /dev/zero | gzip; } >gzip
	printf '\4a%%2520=b&c=' >pairs
	printf '\0042030-01-31T12:00:00.5+01:00' >time
}

cc -fsanitize=fuzzer-no-link -c "$top"/src/base/[!j]*.c "$top"/src/protocol/*.c "$here/decode.c" \
	"$top"/src/os/common/[dtw]*.c "$top"/src/os/linux/[ms]*.c "$top"/src/os/posix/[flw]*.c \
	"$top"/src/os/posix/clock.c "$top"/src/os/posix/entry.c "$top"/src/os/posix/stream.c \
	"$top"/src/os/posix/tree.c "$top"/src/images/[dlt]*.c "$top"/src/images/progress.c \
	"$top"/src/layer/[frw]*.c "$top"/src/archive/unpack.c "$here/cage.c"
libraries="-larchive -lnettle -ljansson"
cc "$here/seeds.c" ./*.o $libraries -o seeds
for target; do
	mkdir "$target.corpus"
	if [ "$target" = proxy ]; then
		cc -O0 -fsanitize=fuzzer "$here/proxy.c" ./*.o $libraries -o proxy \
			"$top"/src/proxy/[afhkrstu]*.c "$top"/src/proxy/client.c \
			"$top"/src/proxy/connection.c "$top"/src/proxy/wire.c \
			"$top"/src/os/posix/thread.c -lssl -lcrypto -lhttp_parser
	elif [ "$target" = e2b ]; then
		cc -fsanitize=fuzzer "$here/e2b.c" ./*.o $libraries -o e2b "$top/src/base/json.c" \
			"$top"/src/frontend/server/e2b/envelope.c "$top"/src/frontend/server/e2b/fields.c \
			"$top"/src/frontend/server/e2b/query.c "$top"/src/frontend/server/e2b/settings.c \
			"$top"/src/frontend/server/e2b/status.c "$top"/src/frontend/server/e2b/upload.c \
			"$top"/src/frontend/server/wire/base64.c "$top"/src/frontend/server/wire/shape.c -lz
	else
		cc -fsanitize=fuzzer "$here/$target.c" ./*.o $libraries -o "$target"
	fi
	(cd "$target.corpus" && ../seeds)
	[ "$target" != snapshot ] || cp "$top/tests/support/data/version-1.snapshot" snapshot.corpus
	[ "$target" != image_layout ] || (cd "$target.corpus" && seed_layouts)
	[ "$target" != e2b ] || (cd "$target.corpus" && seed_e2b)
	"./$target" -seed=1 -max_total_time="$seconds" -timeout=20 "$target.corpus" 2>"$target.log" ||
		{ tail -n 50 "$target.log" >&2; exit 1; }
	echo "$target: $(grep DONE "$target.log")"
done
trap - EXIT
rm -rf "$PWD"
