name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Check the version against the tag
        run: |
          version=$(node -p 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, and package.json says $version." >&2
            exit 1
          fi
      - name: Allow sandboxes
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo apparmor_parser --replace deploy/sandbox/bwrap.apparmor
      - run: npm test
      - run: mkdir release && npm pack --pack-destination release
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: release

  # Each on its own kind of machine, since the SQLite driver is native code. The archive is taken out of the image,
  # so both hold the same files, built for Debian 12's C library.
  build:
    needs: package
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build the image, run the demo in it, and push it
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          docker build --tag "$image" .
          docker run --rm --read-only --tmpfs /tmp --tmpfs /var/cache/propylon:uid=65532 --network none "$image" demo --yes
          docker push "$image"
          docker cp "$(docker create "$image"):/opt/propylon" bundle
          deploy/release/archive.sh bundle release
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.arch }}
          path: release

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the images, checksum everything, and publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$version"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{json .Manifest}}' | jq --raw-output .digest)
          deploy/release/seal.sh "$version" release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases" "$image@$digest"
          flags=(--verify-tag --generate-notes)
          if [[ $version == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" release/*
