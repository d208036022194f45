#!/bin/sh
# Create the missing CURVE key pairs in keys/, for kustomization.yaml. Requires OpenSSL.
# To replace a pair, delete its .secret file, run this again, and apply the manifests.
set -eu
umask 077
mkdir -p "$(dirname "$0")/keys"
cd "$(dirname "$0")/keys"

# A CURVE key is an X25519 key, which is the last 32 bytes of its DER encoding.
print_hex_key() {
  printf '%s\n' "$pem" | openssl pkey -outform DER "$@" | tail -c 32 | od -An -v -tx1 | tr -d ' \n'
}

for role in hub worker capture; do
  [ -s "$role.secret" ] && [ -s "$role.public" ] && continue
  pem=$(openssl genpkey -algorithm X25519)
  print_hex_key -pubout >"$role.public"
  print_hex_key >"$role.secret"
  echo "created the key pair of $role"
done
