#!/bin/sh
# Install or upgrade facestream from the directory that bundle.sh created. It needs no network.
# The configuration, the gallery and the history are kept.
set -eu
umask 022
cd "$(dirname "$0")"
[ -d wheels ] || { echo "error: run systemd/bundle.sh DIR first, then DIR/install.sh" >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "error: run it with sudo" >&2; exit 2; }

# Each install gets a new prefix, so that a failed upgrade leaves the previous one in use.
new_prefix=$(mktemp -d /opt/facestream-XXXXXX)
trap 'rm -rf "$new_prefix"' EXIT
python=python3.15
if [ -d python ]; then
  cp -r python "$new_prefix"
  python=$new_prefix/python/bin/python3.15
fi
chmod -R u=rwX,go=rX "$new_prefix"
"$python" -m venv --without-pip "$new_prefix" || {
  echo "error: cannot run $python; make the bundle with the Python of 'uv python install 3.15'" >&2
  exit 2
}
PYTHONPATH=$(echo "$PWD"/wheels/pip-*.whl) "$new_prefix/bin/python" -m pip install --quiet --no-cache-dir \
  --no-index --find-links wheels facestream
# The OpenSSL of a copied interpreter looks for CA certificates under the prefix that it was built for.
ca_file=/etc/pki/tls/certs/ca-bundle.crt
[ -e "$ca_file" ] || ca_file=/etc/ssl/certs/ca-certificates.crt
echo "import os; os.environ.setdefault('SSL_CERT_FILE', '$ca_file')" \
  >"$new_prefix/lib/python3.15/site-packages/sitecustomize.py"
trap - EXIT
previous_prefix=$(readlink /opt/facestream || true)
ln -sfT "$new_prefix" /opt/facestream
ln -sf /opt/facestream/bin/facestream /usr/local/bin/

install -D -m 644 facestream.sysusers /etc/sysusers.d/facestream.conf
systemd-sysusers facestream.conf
install -d -m 700 -o facestream -g facestream /var/lib/facestream /var/lib/facestream/models
find models -maxdepth 1 -xtype f ! -name '.*' -exec install -m 644 -o facestream -g facestream -t /var/lib/facestream/models {} +
install -d -m 755 /etc/facestream
install -d -m 700 /etc/facestream/secrets
[ -e /etc/facestream/facestream.yaml ] || install -m 640 -g facestream facestream.yaml /etc/facestream/

install -m 644 -t /etc/systemd/system facestream*.service
install -D -m 644 -t /etc/systemd/system/facestream-.service.d facestream-.service.d/shared.conf
systemctl daemon-reload
systemctl try-restart 'facestream*.service'
case $previous_prefix in /opt/facestream-*) rm -rf "$previous_prefix" ;; esac
echo "Installed. Edit /etc/facestream/facestream.yaml, then run: sudo systemctl enable --now facestream"
