release: python -m service.cli migrate
web: gunicorn -c python:service.web.server
worker: python -m jobs
