# Sourced by scripts/example and scripts/test: installs what is missing on Debian or Ubuntu.
# shellcheck shell=bash

missing_packages=()

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
	for package; do
		dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed ||
			missing_packages+=("$package")
	done
}

# need_program PROGRAM PACKAGE: a toolchain from elsewhere on PATH will do as well as the package.
need_program() {
	PATH=$PATH:/usr/sbin command -v "$1" >/dev/null || missing_packages+=("$2")
}

install_missing_packages() {
	[ ${#missing_packages[@]} -gt 0 ] || return 0
	echo "Installing ${missing_packages[*]}" >&2
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends "${missing_packages[@]}" >&2
	missing_packages=()
}

need_build_packages() {
	need_packages gcc libc6-dev pkg-config ca-certificates python3-dev python3-venv \
		libseccomp-dev libpcre2-dev libjansson-dev libmicrohttpd-dev libarchive-dev nettle-dev \
		libssl-dev libhttp-parser-dev zlib1g-dev bubblewrap
}

# The system's interpreter, since every user can read it.
make_venv() {
	[ -x .venv/bin/pip ] || /usr/bin/python3 -m venv .venv
	PATH=$PWD/.venv/bin:$PATH
}

# allow_user_namespaces NAME AGENT: Ubuntu 24.04 lets only programs with a profile make them.
allow_user_namespaces() {
	local switch=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
	local profile=llm-sandbox-agent-$1 agent
	[ "$(cat $switch 2>/dev/null)" = 1 ] && [ -e /sys/kernel/security/apparmor ] || return 0
	agent=$(realpath "$2")
	if [[ $agent == *[^[:alnum:]/._+-]* ]]; then
		echo "AppArmor needs a profile for $agent: see deploy/apparmor" >&2
		return 0
	fi
	echo "Adding the AppArmor profile /etc/apparmor.d/$profile for $agent" >&2
	sed -e "s|^@{agent} = .*|@{agent} = $agent|" -e "s|^profile llm-sandbox-agent|profile $profile|" \
		deploy/apparmor/llm-sandbox-agent | as_root tee "/etc/apparmor.d/$profile" >/dev/null
	as_root apparmor_parser -r "/etc/apparmor.d/$profile"
}
