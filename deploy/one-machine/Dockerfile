# Built from the repository's root: docker build -f deploy/one-machine/Dockerfile .
FROM python:3.13-slim

COPY . /source
RUN pip install --no-cache-dir "/source[mturk]" && rm -r /source
RUN useradd --uid 10001 --no-create-home --home-dir /cache speechnorms \
    && install -d -o speechnorms /cache

# The recogniser's model is downloaded once, into the home folder.
ENV HOME=/cache
USER 10001
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
# What `serve` prints holds a sign-in link, which must stay out of the log. Errors still reach it.
CMD ["sh", "-c", "exec speechnorms serve /study --host 0.0.0.0 >/dev/null"]
