#!/bin/sh
# Installs missing dependencies. The first argument selects one:
#   python      .venv
#   postgres    a server with plpython3u and NumPy; prints the path of its pg_config
#   version NN  the same for PostgreSQL NN
#   pgbouncer   PgBouncer, for the tests
#   baselines   the programs that the benchmarks run
set -eu

default_major=18
conda=$(command -v micromamba || command -v mamba || command -v conda || true)
# Root runs the server as another user, who may have no access to root's home directory.
[ "$(id -u)" = 0 ] && install_root=/opt/pg_bayes || install_root=$HOME/.cache/pg_bayes

fail() {
    echo "$*" >&2
    exit 1
}

# Installs packages in the conda environment $1, which is created if it does not exist.
install_from_conda() (
    prefix=$1
    shift
    [ -n "$conda" ] || fail "Installing $* in $prefix needs micromamba or conda."
    [ -d "$prefix/conda-meta" ] && action=install || action=create
    umask 022
    "$conda" $action --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
)

run_apt() {
    command -v apt-get >/dev/null ||
        fail "Install micromamba, or PostgreSQL with plpython3u and NumPy, then try again."
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes "$@" >&2
}

install_python() {
    rm -rf .venv
    version=$(cat .python-version)
    if "python$version" -c 'import ensurepip' 2>/dev/null; then
        "python$version" -m venv .venv
    elif [ -n "$conda" ]; then
        install_from_conda "$PWD/.venv" "python=$version" pip
    else
        fail "Install Python $version with its venv module, or micromamba, then try again."
    fi
}

# Installs PostgreSQL $2 with plpython3u and NumPy in the conda environment $1, unless it has both.
install_conda_postgres() {
    if [ ! -x "$1/bin/pg_config" ] || ! "$1/bin/python3" -c 'import numpy' 2>/dev/null; then
        install_from_conda "$1" "postgresql-plpython=$2" numpy
    fi
    echo "$1/bin/pg_config"
}

# Installs default_major if apt offers it, and otherwise the distribution's own version.
install_debian_postgres() {
    run_apt update
    major=$default_major
    if ! apt-cache show "postgresql-plpython3-$major" 2>/dev/null | grep -q '^Version:'; then
        major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
    fi
    # This policy stops the package from starting a server. An existing policy is left in force.
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap '$sudo rm -f $policy' EXIT
        printf '#!/bin/sh\nexit 101\n' | $sudo install -m 755 /dev/stdin $policy
    fi
    run_apt install "postgresql-$major" "postgresql-plpython3-$major" python3-numpy
    echo "/usr/lib/postgresql/$major/bin/pg_config"
}

# Installs NumPy for the server in the bin directory $1, if this script or Debian packaged it.
install_numpy() {
    case $1 in
    "$install_root"/*) install_from_conda "${1%/bin}" numpy ;;
    /usr/lib/postgresql/*) run_apt update && run_apt install python3-numpy ;;
    *) false ;;
    esac
}

probe_server() {
    .venv/bin/python scripts/probe_server.py
}

install_postgres() {
    if bin_dir=$(probe_server) || { install_numpy "$bin_dir" && bin_dir=$(probe_server); }; then
        echo "$bin_dir/pg_config"
        return
    fi
    [ -z "${PG_CONFIG:-}" ] ||
        fail "PG_CONFIG=$PG_CONFIG is not a PostgreSQL 14 or later with plpython3u and NumPy."
    [ -z "$bin_dir" ] || echo "Skipping $bin_dir: its Python cannot import NumPy." >&2
    if [ -n "$conda" ]; then
        install_conda_postgres "$install_root/postgres-$default_major" $default_major
    else
        install_debian_postgres
    fi
}

# Other versions go in a subdirectory that pg_bayes does not search, so the default stays the same.
install_version() {
    prefix=$install_root/postgres-$1
    [ -x "$prefix/bin/pg_config" ] || prefix=$install_root/matrix/postgres-$1
    install_conda_postgres "$prefix" "$1"
}

# Debian's package is unpacked, not installed: that needs no root, and starts no service.
install_pgbouncer() {
    output_directory=$PWD/.venv/pgbouncer
    if [ -d "$output_directory" ] || PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null; then
        return
    elif ! command -v apt-get >/dev/null; then
        echo "Install PgBouncer, or its test will be skipped." >&2
        return
    fi
    temporary_directory=$(mktemp -d)
    trap 'rm -rf "$temporary_directory"' EXIT
    cd "$temporary_directory"
    mkdir -p lists/partial
    chmod -R a+rX .
    # Root downloads as apt's own user.
    chown -R _apt . 2>/dev/null || true
    set -- -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
    apt-get "$@" update
    libraries=$(apt-cache "$@" depends pgbouncer | sed -En 's/.*Depends: (lib(event|c-?ares).*)/\1/p')
    apt-get "$@" download pgbouncer $libraries
    for package in *.deb; do
        dpkg-deb --extract "$package" unpacked
    done
    mv unpacked "$output_directory"
}

install_baselines() {
    if ! command -v bogofilter >/dev/null || ! command -v wrk >/dev/null; then
        run_apt update
        run_apt install bogofilter-bdb wrk
    fi
}

dependency=$1
shift
"install_$dependency" "$@"
