# shellcheck shell=bash
# Sourced after scripts/setup.sh: fetches the JFR readers that the second tier checks our files with.

# GROUP:ARTIFACT:VERSION: async-profiler and its converter, and Mission Control's parser with its needs.
READERS=(tools.profiler:async-profiler:4.6 tools.profiler:jfr-converter:4.5
  org.openjdk.jmc:flightrecorder:8.3.1 org.openjdk.jmc:common:8.3.1
  org.owasp.encoder:encoder:1.2.3 org.lz4:lz4-java:1.8.0)

# Sets PROF_TEST_READERS to a folder that has each as ARTIFACT.jar, unless the caller has.
provide_readers() {
  if [[ -z ${PROF_TEST_READERS:-} ]]; then
    local reader artifact
    PROF_TEST_READERS=$LIBPROF_CACHE/readers-$(cksum <<<"${READERS[*]}" | cut -d' ' -f1)
    for reader in "${READERS[@]}"; do
      IFS=: read -r _ artifact _ <<<"$reader"
      if [[ -s $PROF_TEST_READERS/$artifact.jar ]]; then continue; fi
      need maven=mvn
      mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
        "-Dartifact=$reader" "-DoutputDirectory=$PROF_TEST_READERS" -Dmdep.stripVersion=true \
        "-Dmaven.repo.local=$LIBPROF_CACHE/maven" || die "could not fetch $reader with Maven"
    done
  fi
  export PROF_TEST_READERS
  echo "PROF_TEST_READERS=$PROF_TEST_READERS"
}
