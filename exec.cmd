@rem "npm start" begins with exec, so that no shell stands between npm and the server to swallow
@rem a signal. The shell of Windows has no exec, and finds this file instead.
@%*
