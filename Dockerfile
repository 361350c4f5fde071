FROM python:3.11-slim

WORKDIR /build
COPY pyproject.toml README.md requirements.lock ./
COPY migrations migrations
COPY src src
RUN pip install --no-cache-dir --constraint requirements.lock . \
    && useradd --create-home kith \
    && install -d -o kith -g kith -m 700 /data

USER kith
WORKDIR /data
ENV KITH_DATA_DIR=/data KITH_CACHE_DIR=/data/programs HF_HOME=/data/models PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["kith"]
CMD ["serve", "--host", "0.0.0.0"]
