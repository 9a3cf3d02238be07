# Heroku sources this in every dyno. Its Python buildpack does not put bin/ on PATH.
export PATH="$PATH:$HOME/bin"
# The buildpack switches on gunicorn's access log, which would repeat every query string.
unset GUNICORN_CMD_ARGS
