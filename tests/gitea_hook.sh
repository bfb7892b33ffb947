#!/usr/bin/env bash
# Stands before each of Gitea's git hooks, under that hook's name. See quick_gitea.py.
name=${0##*/}

stock() {
    [[ ! -x hooks/$name ]] || GOGC=off GOMAXPROCS=1 exec "hooks/$name" "$@"
    exit 0
}

# Of a push that the forge makes for itself, the hooks only refresh a file for git's dumb protocol.
[[ $GITEA_INTERNAL_PUSH != true ]] || exit 0
# All that this one does is to refuse others' pushes to a pull request's ref.
[[ $name != update || $1 == refs/pull/* ]] || exit 0

# Only for a commit or a merge that was made through the API, and with no hook of a test's own.
scripts=("hooks/$name.d"/*)
[[ $SSH_ORIGINAL_COMMAND == gitea-internal && $name =~ ^(pre|post)-receive$ ]] || stock "$@"
[[ ${scripts[*]} == "hooks/$name.d/gitea" ]] || stock "$@"
mapfile -t refs
read -r old new ref <<<"${refs[0]}"
[[ ${#refs[@]} == 1 && $ref =~ ^refs/heads/[[:alnum:]/._-]+$ && $GITEA_REPO_IS_WIKI == false ]] ||
    stock < <(printf '%s\n' "${refs[@]}")

ini=$(<"$HOME/../../app.ini")
[[ $ini =~ INTERNAL_TOKEN\ *=\ *([[:graph:]]+) ]] && token=${BASH_REMATCH[1]}
[[ $ini =~ HTTP_PORT\ *=\ *([0-9]+) ]] && exec 3<>"/dev/tcp/127.0.0.1/${BASH_REMATCH[1]}" || exit 1
body='{
  "OldCommitIDs": ["'$old'"], "NewCommitIDs": ["'$new'"], "RefFullNames": ["'$ref'"],
  "UserID": '$GITEA_PUSHER_ID', "UserName": "'$GITEA_PUSHER_NAME'",
  "PullRequestID": '$GITEA_PR_ID', "PushTrigger": "'$GITEA_PUSH_TRIGGER'",
  "GitObjectDirectory": "'$GIT_OBJECT_DIRECTORY'", "GitQuarantinePath": "'$GIT_QUARANTINE_PATH'",
  "GitAlternativeObjectDirectories": "'$GIT_ALTERNATE_OBJECT_DIRECTORIES'"
}'
printf '%s\r\n' \
    "POST /api/internal/hook/$name/$GITEA_REPO_USER_NAME/$GITEA_REPO_NAME HTTP/1.0" \
    "X-Gitea-Internal-Auth: Bearer $token" "Content-Type: application/json" \
    "Content-Length: $((${#body} + 2))" "" "$body" >&3
read -r _ status _ <&3
[[ $status != 200 ]] || exit 0
# The server is asked again, so that its refusal comes in Gitea's words.
[[ $name != pre-receive ]] || stock <<<"${refs[0]}"
exit 1
