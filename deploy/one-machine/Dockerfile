# Built from the repository's root: docker build -f deploy/one-machine/Dockerfile .

# Parselmouth has no wheel for ARM, so this stage uses the full image, which has a compiler.
FROM python:3.13-trixie AS build

COPY deploy/requirements.txt /
RUN python -m venv /opt/speechnorms \
    && CMAKE_BUILD_PARALLEL_LEVEL="$(nproc)" \
    /opt/speechnorms/bin/pip install --no-cache-dir --require-hashes -r /requirements.txt
COPY . /source
RUN /opt/speechnorms/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.13-slim-trixie

COPY --from=build /opt/speechnorms /opt/speechnorms
ENV PATH=/opt/speechnorms/bin:$PATH
RUN useradd --uid 10001 --no-create-home --home-dir /cache speechnorms \
    && install -d -o speechnorms /cache

# The recogniser's model is downloaded once, into the home folder.
ENV HOME=/cache
USER 10001
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
# What `serve` prints holds a sign-in link, which must stay out of the log. Errors still reach it.
CMD ["sh", "-c", "exec speechnorms serve /study --host 0.0.0.0 >/dev/null"]
