# The Java example service, always profiled. The build's context is the build folder.

ARG BASE=docker.io/library/eclipse-temurin:21-jre
FROM $BASE

COPY --from=libprof / /usr/local/
RUN install -d -o 10001 -g 10001 /profiles
ENV JAVA_TOOL_OPTIONS=-agentpath:/usr/local/lib/libprof.so=start,event=cpu+alloc+lock+wall,loop=1m,file=/profiles/%p-%t.jfr,maxsize=200m

COPY prof.jar /app/
COPY examples/example-service.jar /app/service/
USER 10001:10001
# Not through a shell, which would keep SIGTERM from the JVM.
ENTRYPOINT ["java", "-jar", "/app/service/example-service.jar"]
