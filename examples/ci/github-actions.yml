# Fails a pull request that makes a function costlier. Put in your own build and benchmark,
# copy check-regression.sh to ci/, and set the variable LIBPROF_URL to where you keep the tarball.
name: Profile
on: pull_request
permissions:
  contents: read

jobs:
  compare:
    # Both sides run in one job: another machine would be a change too.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/checkout@v4
        with:
          path: new
      - name: Install libprof
        env:
          LIBPROF_URL: ${{ vars.LIBPROF_URL }}
        run: |
          mkdir libprof
          curl -fsSL "$LIBPROF_URL" | tar -xz --strip-components=1 -C libprof
          echo "$PWD/libprof/bin" >>"$GITHUB_PATH"
      - name: Build
        run: |
          make -C old benchmark
          make -C new benchmark
      - name: Compare
        run: new/ci/check-regression.sh old/benchmark new/benchmark 10%
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: profiles
          path: |
            diff.html
            *.jfr
